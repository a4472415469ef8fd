use hermes_test_support::{Gate, ScriptedModel, Step};
use serde_json::json;

use super::with_key;
use crate::http::server::{RUNS, Server};

#[test]
fn a_queue_that_one_user_has_filled_does_not_hold_up_anothers_first_run() {
    let gate = Gate::new();
    let yaml = "gateway: {api_server: {max_concurrent_runs: 1}}\nruns: {max_queued: 30}\n";
    let server = Server::with(ScriptedModel::always(Step::text("done").after(&gate)), yaml);
    let [ann, bob] = ["ann", "bob"].map(|name| with_key(&server, name));
    (0..31).for_each(|number| drop(ann.start_run(&format!("ann {number}"))));
    ann.post(RUNS, json!({"input": "one too many"})).refused(429, "rate_limit_exceeded");
    let waiting = bob.chat_stream("bob");
    assert_eq!(waiting.status, 200);
    gate.open();
    server.model.wait_for_requests(4);
    let prompts: Vec<_> = server.model.requests().iter().map(|it| it.last_user_text()).collect();
    assert_eq!(prompts[..4], ["ann 0", "ann 1", "bob", "ann 2"]);
}

#[test]
fn with_no_queue_another_users_first_run_still_gets_the_next_place() {
    let gate = Gate::new();
    let yaml = "gateway: {api_server: {max_concurrent_runs: 2}}\n";
    let server = Server::with(ScriptedModel::always(Step::text("done").after(&gate)), yaml);
    let [ann, bob, cy] = ["ann", "bob", "cy"].map(|name| with_key(&server, name));
    (0..2).for_each(|_| drop(ann.start_run("go")));
    ann.chat("more").refused(429, "rate_limit_exceeded");
    let first = bob.start_run("go");
    bob.post(RUNS, json!({"input": "more"})).refused(429, "rate_limit_exceeded");
    let owners = server.api.chat_stream("go");
    assert_eq!((owners.status, &bob.run(&first)["status"]), (200, &json!("queued")));
    cy.chat("beyond twice the limit").refused(429, "rate_limit_exceeded");
    gate.open();
    bob.wait_for_status(&first, "completed");
}
