//! `Idempotency-Key`.

use std::collections::HashSet;
use std::thread;

use hermes_test_support::{Gate, Step};
use serde_json::json;

use super::client::Reply;
use super::server::{CHAT, RESPONSES, RUNS, Server, id_of, user};

#[test]
fn twenty_racing_requests_make_one_run_even_at_the_limit() {
    let gate = Gate::new();
    let server = Server::echoing("gateway:\n  api_server:\n    max_concurrent_runs: 1\n");
    server.model.push([Step::text("once").after(&gate)]);
    let keyed = server.api.with("Idempotency-Key", "race");
    let replies = thread::scope(|scope| {
        let racers =
            [(); 20].map(|()| scope.spawn(|| keyed.post(RUNS, json!({"input": "go"})).expect(202)));
        racers.map(|racer| racer.join().unwrap())
    });
    assert_eq!(replies.iter().map(|reply| id_of(reply, "run_id")).collect::<HashSet<_>>().len(), 1);
    assert_eq!(replies.iter().filter(|reply| reply["replayed"] == false).count(), 1);

    let other = server.api.with("Idempotency-Key", "other");
    other.post(RUNS, json!({"input": "refused"})).refused(429, "rate_limit_exceeded");
    gate.open();
    server.api.wait_for_status(&id_of(&replies[0], "run_id"), "completed");
    assert_eq!(server.model.request_count(), 1);
    // The refusal did not use the key up.
    assert_eq!(other.post(RUNS, json!({"input": "accepted"})).expect(202)["replayed"], false);
}

#[test]
fn a_retry_gets_the_same_run_after_it_ended_and_after_a_restart() {
    let mut server = Server::echoing("");
    let keyed = server.api.with("Idempotency-Key", "deploy-42");
    let first = keyed.send("POST", RUNS, br#"{"input":"go","extra":{"a":1,"b":2}}"#);
    assert_eq!(first.header("Idempotency-Replayed"), None);
    let id = id_of(&first.expect(202), "run_id");
    server.api.wait_for_status(&id, "completed");
    server.restart();

    let reordered = br#"{ "extra": {"b": 2, "a": 1}, "input": "go" }"#;
    let retry = keyed.send("POST", RUNS, reordered);
    assert_eq!(retry.header("Idempotency-Replayed"), Some("true"));
    assert_eq!(retry.expect(202), json!({"run_id": id, "status": "completed", "replayed": true}));

    keyed.post(RUNS, json!({"input": "go"})).refused(409, "idempotency_key_conflict");
    keyed
        .with("X-Hermes-Session-Key", "ann")
        .send("POST", RUNS, reordered)
        .refused(409, "idempotency_key_conflict");
    assert_eq!(server.model.request_count(), 1);
}

#[test]
fn a_run_that_did_not_complete_is_replayed_too_and_never_started_again() {
    let mut server = Server::start([Step::error(401, "no entry"), Step::hang(), Step::hang()]);
    let ends = ["failed", "cancelled", "interrupted"];
    let mut ids = Vec::new();
    for end in ends {
        ids.push(server.api.with("Idempotency-Key", end).start_run("go"));
        server.model.wait_for_requests(ids.len());
    }
    server.api.wait_for_status(&ids[0], "failed");
    server.api.control(&ids[1], "stop", json!({})).ok();
    server.api.wait_for_status(&ids[1], "cancelled");
    server.restart();

    for (end, id) in ends.into_iter().zip(ids) {
        let retry = server.api.with("Idempotency-Key", end).post(RUNS, json!({"input": "go"}));
        assert_eq!(retry.expect(202), json!({"run_id": id, "status": end, "replayed": true}));
    }
    assert_eq!(server.model.request_count(), 3);
}

#[test]
fn the_key_is_a_header_of_visible_ascii() {
    let server = Server::echoing("");
    for bad in ["two words", "café", &"k".repeat(256)] {
        server
            .api
            .with("Idempotency-Key", bad)
            .post(RUNS, json!({"input": "go"}))
            .refused(400, "invalid_idempotency_key");
    }
    let longest = server.api.with("Idempotency-Key", &"k".repeat(255));
    assert_eq!(longest.start_run("go"), longest.start_run("go"));

    let blank = server.api.with("Idempotency-Key", " ");
    assert_ne!(blank.start_run("go"), blank.start_run("go"));
    let in_body = json!({"input": "go", "idempotency_key": "ignored"});
    assert_ne!(server.api.submit(in_body.clone()), server.api.submit(in_body));
}

#[test]
fn on_the_openai_routes_equal_requests_share_a_result() {
    let gate = Gate::new();
    let server = Server::echoing("");
    let keyed = server.api.with("Idempotency-Key", "shared");
    server.model.push([Step::text("the only answer").after(&gate)]);
    let body = json!({"messages": [user("hi")]}).to_string();
    let lost = keyed.begin("POST", CHAT, body.as_bytes());
    server.model.wait_for_requests(1);
    drop(lost);
    let retry = keyed.begin("POST", CHAT, body.as_bytes());
    gate.open();
    assert_eq!(Reply::read(retry).ok()["choices"][0]["message"]["content"], "the only answer");
    assert_eq!(keyed.chat("changed").ok()["choices"][0]["message"]["content"], "re: changed");

    let respond = || keyed.post(RESPONSES, json!({"input": "hi"})).ok();
    let response = respond();
    assert_eq!(respond(), response);
    assert_eq!(server.model.request_count(), 3);
}
