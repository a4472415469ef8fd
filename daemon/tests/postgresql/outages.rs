//! A database that goes away, and comes back.

use hermes_test_support::{Database, Gate, Link, ScriptedModel, Step, processes_with, wait_until};
use serde_json::json;

use super::{LONG_LEASE, SHORT_LEASE, daemon_on, daemon_with, is_ready, store_check};
use crate::http::client::kinds;
use crate::http::server::RUNS;

#[test]
#[ignore = "needs PostgreSQL and pgbouncer"]
fn a_restart_of_the_database_refuses_new_work_and_loses_no_run() {
    for is_pooled in [false, true] {
        let (mut database, gate) = (Database::start(), Gate::new());
        let url = if is_pooled { database.pooled_url() } else { database.url() };
        let steps = [Step::terminal("echo ran >> ~/marks").after(&gate), Step::text("done")];
        let server = daemon_with(ScriptedModel::start(steps), &url, LONG_LEASE);
        let id = server.api.submit(json!({"input": "go", "on_restart": "interrupt"}));
        let events = server.api.events(&id);
        server.model.wait_for_requests(1);

        database.crash();
        gate.open();
        let refusal = server.api.post(RUNS, json!({"input": "more"})).expect(503).to_string();
        assert!(refusal.contains("PostgreSQL cannot be reached"), "{refusal}");
        assert_eq!(store_check(&server.api)["detail"], "the database cannot be reached");
        let marks = server.home.user_dir().join("marks");
        assert!(!marks.exists(), "a command started that the store did not know of");

        database.restart();
        assert_eq!(kinds(&events.frames()).last(), Some(&"run.completed"));
        assert_eq!(server.home.read(marks), "ran\n");
        assert!(is_ready(&server.api));
        assert_eq!(database.sql("SELECT status FROM hermesd.runs"), "completed");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_daemon_that_is_cut_off_ends_its_commands_and_resumes_its_runs_afterwards() {
    let database = Database::start();
    let link = Link::to(database.port());
    let server = daemon_on(&Database::url_at(link.port()), SHORT_LEASE);
    let marker = format!("sleep 86400.{}", link.port());
    let ids = ["resume", "interrupt"].map(|on_restart| {
        let input = format!("$ echo {on_restart} >> ~/marks; {marker}");
        server.api.submit(json!({"input": input, "on_restart": on_restart}))
    });
    let marks = || server.home.read(server.home.user_dir().join("marks")).lines().count();
    wait_until("both commands to start", || marks() == 2);
    let events = ids.each_ref().map(|id| server.api.events(id));

    link.cut();
    wait_until("the commands to end", || processes_with(&marker).is_empty());
    server.api.post(RUNS, json!({"input": "more"})).expect(503);
    link.mend();
    let [resumed, interrupted] = events.map(|events| events.frames());
    assert!(kinds(&resumed).contains(&"run.resumed"));
    assert_eq!(kinds(&resumed).last(), Some(&"run.completed"));
    assert_eq!(kinds(&interrupted).last(), Some(&"run.interrupted"));
    assert_eq!(marks(), 2);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_daemon_that_starts_before_its_database_takes_up_its_runs_unasked() {
    let mut database = Database::start();
    let model = ScriptedModel::start([Step::hang(), Step::text("done")]);
    let mut server = daemon_with(model, &database.url(), LONG_LEASE);
    let id = server.api.submit(json!({"input": "go", "on_restart": "resume"}));
    server.model.wait_for_requests(1);
    database.crash();
    server.restart();
    server.daemon.wait_for_log("PostgreSQL cannot be reached");
    database.restart();
    server.model.wait_for_requests(2);
    server.api.wait_for_status(&id, "completed");
}
