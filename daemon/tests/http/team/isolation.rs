//! Names that two users choose alike, and what an admin sees.

use hermes_test_support::wait_until;
use serde_json::json;

use super::{ctl, server};
use crate::http::client::assert_has;
use crate::http::server::{CHAT, RESPONSES, RUNS, SESSIONS, assistant, id_of, user};

#[test]
fn naming_anothers_session_title_conversation_or_idempotency_key_makes_ones_own() {
    let server = server("");
    let mut runs = Vec::new();
    for (name, client) in
        [("owner", server.api.clone()), ("ann", server.user("ann")), ("ben", server.user("ben"))]
    {
        let only_own = || assert_eq!(server.model.last_request().texts("user"), [name]);
        assert_eq!(client.create_session(json!({"id": "made", "title": "Plans"})), "made");
        let error = client.post(SESSIONS, json!({"id": "made"})).refused(409, "session_exists");
        assert_eq!(error["message"], "session \"made\" already exists");

        let keyed = client.with("Idempotency-Key", "k").with("X-Hermes-Session-Key", "k");
        let submit = || keyed.submit(json!({"input": name, "session_id": "named"}));
        let run = submit();
        assert_eq!(client.wait_for_status(&run, "completed")["session_id"], "named");
        assert_eq!(submit(), run);
        only_own();
        assert_eq!(client.transcript("named"), [name.to_owned(), format!("re: {name}")]);
        assert_eq!(client.ids(&format!("{RUNS}?session_id=named"), "run_id"), [run.as_str()]);

        let chat = client.with("X-Hermes-Session-Id", "header").chat(name);
        assert_eq!(chat.session_id(), "header");
        only_own();
        client.post(RESPONSES, json!({"input": name, "conversation": "c"})).ok();
        only_own();

        let fork = client.post(&format!("{SESSIONS}/named/fork"), json!({"id": "copy"}));
        assert_has(
            &fork.expect(201)["session"],
            json!({"id": "copy", "parent_session_id": "named"}),
        );
        assert_eq!((client.ids(SESSIONS, "id").len(), client.ids(RUNS, "run_id").len()), (5, 3));
        assert!(!runs.contains(&run));
        runs.push(run);
    }
}

#[test]
fn anothers_history_or_response_is_never_continued() {
    let server = server("");
    let (ann, ben) = (server.user("ann"), server.user("ben"));
    let session = ann.chat("hello").session_id();
    let history = json!({"messages": [user("hello"), assistant("re: hello"), user("more")]});
    assert_ne!(ben.post(CHAT, history.clone()).session_id(), session);
    assert_eq!(ann.post(CHAT, history).session_id(), session);

    let response = id_of(&ann.post(RESPONSES, json!({"input": "private"})).ok(), "id");
    let next = json!({"input": "more", "previous_response_id": response});
    assert_eq!(ben.post(RESPONSES, next.clone()).status, 404);
    ben.answer(next.clone());
    assert!(!server.model.last_request().contains("private"));
    ann.post(RESPONSES, next).ok();
    assert!(server.model.last_request().contains("private"));
    let slashed = json!({"input": "hi", "session_id": format!("ann/{session}")});
    ben.post(RUNS, slashed).refused(400, "invalid_session_id");
}

#[test]
fn the_socket_and_an_admin_see_everyones_and_the_server_key_its_own() {
    let server = server("");
    let (ann, admin) = (server.user("ann"), server.user("ops --scopes run,read,admin"));
    ctl(&server.home, "chat -Q -q mine").ok();
    let (own, hers) = (server.api.hanging_run("work"), ann.hanging_run("work"));
    assert_eq!(server.api.ids(&format!("{RUNS}?status=running"), "run_id"), [own.as_str()]);
    assert_eq!(
        admin.ids(&format!("{RUNS}?status=running"), "session_id"),
        ["ann/work", "owner/work"]
    );
    wait_until("her prompt", || admin.transcript("ann%2Fwork") == ["hang"]);
    assert_eq!(
        admin.post(&format!("{SESSIONS}/ann%2Fwork/chat"), json!({"message": "hi"})).status,
        404
    );
    assert_eq!(admin.post(&format!("{SESSIONS}/ann%2Fwork/fork"), json!({})).status, 404);

    let json = |line| ctl(&server.home, line).json();
    assert_has(
        &json("runs list --live --json"),
        json!([{"session_id": "ann/work"}, {"session_id": "work"}]),
    );
    assert_has(&json("runs list --user ann --json"), json!([{"id": hers}]));
    assert_has(&json("sessions list --user ann --json"), json!([{"id": "ann/work"}]));
    assert!(ctl(&server.home, "runs list").ok().contains("ann/api_server"));
    assert!(ctl(&server.home, "sessions show ann/wo").ok().contains("hang"));

    // A newer session of another user, with the same source, is not the one to continue.
    ann.create_session(json!({"source": "cli"}));
    ctl(&server.home, "chat -Q -q again --continue").ok();
    assert_eq!(server.model.last_request().texts("user"), ["mine", "again"]);

    admin.control(&hers, "stop", json!({})).ok();
    ann.wait_for_status(&hers, "cancelled");
    let next = ann.hanging_run("work");
    ctl(&server.home, "runs stop --all").ok();
    ann.wait_for_status(&next, "cancelled");
    ctl(&server.home, "sessions delete -y ann/work").ok();
    assert_eq!(
        [&ann, &server.api].map(|it| it.get(&format!("{SESSIONS}/work")).status),
        [404, 200]
    );
}

#[test]
fn health_counts_only_ones_own_runs() {
    let server = server("");
    let (ann, ben) = (server.user("ann"), server.user("ben"));
    ann.hanging_run("work");
    let health = ben.get("/health/detailed").ok();
    assert_has(&health, json!({"active_agents": 0, "gateway_busy": false, "metrics_today": null}));
    assert!(!health.to_string().contains("active_api_runs"), "{health}");
    assert_eq!(ann.get("/health/detailed").ok()["active_agents"], 1);
    assert_eq!(server.api.get("/health/detailed").ok()["active_agents"], 1);
}

#[test]
fn a_key_of_the_owner_shares_the_owners_data_within_its_scopes() {
    let server = server("");
    let (run, reader) =
        (server.api.hanging_run("work"), server.user("r --user owner --scopes read"));
    assert_eq!(reader.run(&run)["session_id"], "work");
    reader.control(&run, "stop", json!({})).refused(403, "insufficient_scope");
}

#[test]
fn a_key_steers_only_the_runs_that_it_started() {
    let server = server("");
    let (ann, narrow) = (server.user("ann"), server.user("narrow --user ann --toolsets todo"));
    let admin = server.user("ops --scopes run,read,admin");
    let (own, hers) = (server.api.hanging_run("work"), ann.hanging_run("work"));
    let steer = || json!({"input": "turn left"});
    for (client, run) in [(&admin, &own), (&admin, &hers), (&narrow, &hers)] {
        client.control(run, "steer", steer()).refused(403, "not_submitter");
    }
    ann.control(&hers, "steer", steer()).ok();
    ctl(&server.home, &format!("runs steer {hers} right")).ok();
}
