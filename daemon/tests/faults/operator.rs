//! What the operator sees and stops, when there is more than one reply holds or than the runs show.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use hermes_test_support::{Step, processes_with, wait_until};
use serde_json::{Value, json};

use super::machine::query;
use super::resume::Rig;

#[test]
fn stop_all_stops_more_runs_than_a_list_holds() {
    const RUNS: usize = 1040;
    let rig =
        Rig::new("gateway: {api_server: {max_concurrent_runs: 2}}\nruns: {max_queued: 2000}\n");
    rig.model.push([Step::hang(), Step::hang()]);
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| (0..RUNS / 8).for_each(|_| drop(rig.api.start_run("hi").run_id())));
        }
    });
    let status = rig.home.ctl(["status", "--json"]).json();
    assert_eq!(
        (&status["live_run_count"], status["live_runs"].as_array().unwrap().len()),
        (&json!(RUNS), 1000)
    );

    let stopped = rig.home.ctl(["runs", "stop", "--all", "--json"]).json();
    assert_eq!(stopped.as_array().unwrap().len(), RUNS);
    assert_eq!(
        query::<i64>(&rig.home, "SELECT count(*) FROM runs WHERE status = 'cancelled'") as usize,
        RUNS
    );
    assert_eq!(rig.model.request_count(), 2, "a waiting run started in the place of a stopped one");
}

#[test]
fn an_export_under_traffic_has_every_session_once() {
    const SESSIONS: usize = 450;
    let rig = Rig::new("");
    for number in 0..SESSIONS {
        rig.api.post("/api/sessions", json!({"id": format!("s{number}")})).json();
    }
    let done = AtomicBool::new(false);
    let exported = std::thread::scope(|scope| {
        scope.spawn(|| {
            // The oldest ones, which a turn moves from the last page to the first.
            for number in (0..SESSIONS).take_while(|_| !done.load(Relaxed)) {
                rig.api
                    .post(&format!("/api/sessions/s{number}/chat"), json!({"message": "hi"}))
                    .json();
            }
        });
        rig.model.wait_for_requests(1);
        let exported = rig.home.ctl(["sessions", "export"]);
        done.store(true, Relaxed);
        exported.ok()
    });
    let id = |line| serde_json::from_str::<Value>(line).unwrap()["id"].to_string();
    let ids: Vec<_> = exported.lines().map(id).collect();
    assert_eq!((ids.len(), BTreeSet::from_iter(&ids).len()), (SESSIONS, SESSIONS));

    let page = |after: &str| {
        rig.api.get(&format!("/api/sessions?limit=2&after={after}")).json()["data"].take()
    };
    assert_eq!(page("")[1]["id"], "s1");
    rig.api.post("/api/sessions/s99/chat", json!({"message": "hi"})).json();
    assert_eq!(page("s1")[0]["id"], "s10");
}

#[test]
fn a_finished_runs_background_job_is_counted_and_stopped() {
    let rig = Rig::new("");
    let sleep = format!("sleep 83.{}", std::process::id());
    let leave_job = || {
        rig.model.push([Step::call("terminal", json!({"command": sleep, "background": true}))]);
        let id = rig.api.start_run("go").run_id();
        assert_eq!(rig.api.settled(&id)["status"], "completed");
        wait_until("the job", || !processes_with(&sleep).is_empty());
        assert_eq!(rig.home.ctl(["status", "--json"]).json()["background_jobs"], 1);
        assert!(rig.home.ctl(["status"]).ok().contains("1 job"));
        id
    };
    assert!(rig.home.ctl(["runs", "stop", &leave_job()]).ok().contains("Ended 1 background job"));
    assert_eq!(processes_with(&sleep), [0; 0]);
    leave_job();
    assert!(rig.home.ctl(["runs", "stop", "--all"]).ok().contains("Ended 1 background job"));
    assert_eq!(processes_with(&sleep), [0; 0]);
    rig.api.post(&format!("/v1/runs/{}/stop", leave_job()), json!({})).json();
    assert_eq!(processes_with(&sleep), [0; 0]);
}

#[test]
fn status_and_stop_all_name_what_other_profiles_still_run() {
    let rig = Rig::new("");
    rig.home.ctl(["profile", "create", "work"]).ok();
    let id = rig.home.ctl(["-p", "work", "runs", "start", "--command", "sleep 60"]).ok();
    let (status, stop) =
        (rig.home.ctl(["status"]).ok(), rig.home.ctl(["runs", "stop", "--all"]).exits(0));
    for said in [status, stop.stderr] {
        assert!(said.contains("profile work has 1 live run"), "{said}");
    }
    assert_eq!(
        rig.home.ctl(["-p", "work", "runs", "show", "--json", id.trim()]).json()["status"],
        "running"
    );
}
