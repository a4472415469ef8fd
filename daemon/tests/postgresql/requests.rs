//! Any replica serves any request.

use std::thread::scope;

use hermes_test_support::{Gate, Step, processes_with, wait_until};
use serde_json::{Value, json};

use super::LONG_LEASE;
use super::cluster::Cluster;
use crate::conformance::unique_sleep;
use crate::http::client::{Client, joined, kinds};
use crate::http::server::{CHAT, RESPONSES, RUNS, SESSIONS, assistant, echoing_model, id_of, user};

#[test]
#[ignore = "needs PostgreSQL and pgbouncer"]
fn a_run_is_read_steered_approved_and_stopped_through_another_replica() {
    for start in [Cluster::<2>::start, Cluster::behind_pgbouncer] {
        let (cluster, gate) = (start(echoing_model(), LONG_LEASE), Gate::new());
        let ([a, b], model) = (cluster.apis(), &cluster.model);
        let flagged = json!({"command": "dd if=/dev/null of=/dev/null"});
        model.push([
            Step::text("so far").and_wait(&gate).and_call("terminal", flagged),
            Step::hang(),
        ]);
        let id = a.start_run("go");
        let mut events = b.events(&id);
        assert_eq!(events.until("message.delta").data["delta"], "so far");

        b.control(&id, "steer", json!({"input": "turn left"})).ok();
        events.until("run.steered");
        gate.open();
        events.until("approval.request");
        wait_until("the run to be parked", || {
            cluster.database.sql("SELECT phase FROM hermesd.live_runs") == "parked"
        });
        b.control(&id, "approval", json!({"choice": "once"})).ok();
        model.wait_for_requests(2);
        assert!(model.last_request().contains("turn left"));
        b.control(&id, "stop", json!({})).ok();
        let rest = events.frames();
        assert!(!kinds(&rest).contains(&"run.resumed"), "it left its replica");
        assert_eq!(kinds(&rest).last(), Some(&"run.cancelled"));
        assert_eq!(a.events(&id).frames(), b.events(&id).frames());

        let listed = cluster.replicas[1].home.ctl(["status", "--json"]).json()["replicas"].take();
        let this: Vec<_> =
            listed.as_array().unwrap().iter().filter(|it| it["this"] == true).collect();
        assert!(listed[1].is_object() && this.len() == 1, "{listed}");
        assert!(
            id_of(this[0], "name").ends_with(&format!(":{}", cluster.replicas[1].daemon.pid()))
        );
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn keys_and_limits_hold_across_replicas() {
    let yaml = format!("{LONG_LEASE}gateway: {{api_server: {{max_concurrent_runs: 3}}}}\n");
    let (cluster, gate) = (Cluster::<2>::start(echoing_model(), &yaml), Gate::new());
    cluster.model.push((0..3).map(|_| Step::text("ok").after(&gate)));
    let apis = cluster.apis();
    let together = |request: &(dyn Fn(&Client) -> Option<String> + Sync)| {
        scope(|scope| {
            let sent: Vec<_> =
                apis.iter().cycle().take(8).map(|api| scope.spawn(move || request(api))).collect();
            sent.into_iter().filter_map(|it| it.join().unwrap()).collect::<Vec<_>>()
        })
    };
    let keyed = together(&|api| Some(api.with("Idempotency-Key", "k").start_run("once")));
    assert!(keyed.iter().all(|id| *id == keyed[0]), "{keyed:?}");
    let accepted = together(&|api| {
        let reply = api.post(RUNS, json!({"input": "more"}));
        assert!(matches!(reply.status, 202 | 429), "{}", reply.status);
        (reply.status == 202).then(|| reply.run_id())
    });
    assert_eq!(accepted.len(), 2);
    gate.open();
    for id in accepted.iter().chain(&keyed[..1]) {
        apis[1].wait_for_status(id, "completed");
    }
    assert_eq!(cluster.model.request_count(), 3);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_session_stays_with_its_sandbox_whichever_replica_is_asked() {
    let cluster = Cluster::<2>::start(echoing_model(), LONG_LEASE);
    let ([a, b], model, sleep) = (cluster.apis(), &cluster.model, unique_sleep());
    let opening = format!("$ export KEPT=yes; {sleep} >/dev/null 2>&1 &");
    let mut messages = vec![user(&opening)];
    let session = a.post(CHAT, json!({"messages": messages})).session_id();
    messages.extend([assistant("ran it"), user("$ echo kept-$KEPT")]);
    let reply = b.post(CHAT, json!({"messages": messages, "stream": true}));
    assert_eq!(reply.session_id(), session);
    let frames = reply.frames();
    assert_eq!(frames.last().unwrap().data, "[DONE]");
    let said = frames.iter().filter_map(|it| it.data.pointer("/choices/0/delta/content")?.as_str());
    assert_eq!(said.collect::<String>().trim(), "ran it");
    assert!(model.last_tool_result().contains("kept-yes"));
    assert_eq!(cluster.database.sql("SELECT count(DISTINCT run_id) FROM hermesd.bookmarks"), "2");

    let turn = |(api, n): (&Client, u8)| {
        api.submit(json!({"input": format!("{n}"), "session_id": session}))
    };
    let ids: Vec<_> = [&a, &b, &b, &a].into_iter().zip(1..).map(turn).collect();
    assert_eq!(joined(&b.events(&ids[3]).frames(), "message.delta", "/delta"), "re: 4");
    let transcript = b.transcript(&session);
    let last = ["1", "re: 1", "2", "re: 2", "3", "re: 3", "4", "re: 4"].map(str::to_owned);
    assert!(transcript.ends_with(&last), "{transcript:?}");

    assert!(!processes_with(&sleep).is_empty());
    b.delete(&format!("{SESSIONS}/{session}")).ok();
    wait_until("the session's job to end", || processes_with(&sleep).is_empty());

    let first = a.post(RESPONSES, json!({"input": "one"})).ok();
    b.post(RESPONSES, json!({"input": "two", "previous_response_id": first["id"]})).ok();
    assert_eq!(model.last_request().texts("user"), ["one", "two"]);
    let stored: Value = b.get(&format!("{RESPONSES}/{}", id_of(&first, "id"))).ok();
    assert_eq!(stored["output"], first["output"]);
}
