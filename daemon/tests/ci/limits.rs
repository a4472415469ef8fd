//! `max_turns`, `max_total_tokens` and `max_cost_usd`.

use hermes_test_support::{ScriptedModel, Step};
use serde_json::json;

use super::{FLAGGED, PRICING, server};
use crate::http::client::assert_has;
use crate::http::server::{RUNS, Server, id_of};

fn endless(yaml: &str) -> Server {
    Server::with(ScriptedModel::always(Step::call("todo", json!({}))), yaml)
}

#[test]
fn each_limit_ends_a_run_that_would_not_and_is_named() {
    let server = endless("");
    server.set("model.pricing", PRICING);
    for (options, reason, calls) in [
        (json!({"max_turns": 3}), "max_iterations_reached(3/3)", 3),
        (json!({"max_total_tokens": 45}), "max_total_tokens_reached", 3),
        (json!({"max_total_tokens": 46}), "max_total_tokens_reached", 4),
        (json!({"max_cost_usd": 0.05}), "max_cost_usd_reached", 3),
    ] {
        let run = server.run_until("failed", options);
        assert_has(
            &run,
            json!({"turn_exit_reason": reason, "usage": {"total_tokens": 15 * calls}}),
        );
        assert_eq!(run["receipt"]["cost_usd"], f64::from(calls * 2) / 100.0);
        assert_eq!(server.model.take_requests().len(), calls as usize);
    }
}

#[test]
fn http_cannot_raise_the_operators_limits_and_the_socket_can() {
    for (field, flag, configured, asked) in [
        ("max_turns", "--max-turns", "2", "4"),
        ("max_total_tokens", "--max-total-tokens", "30", "60"),
        ("max_cost_usd", "--max-cost-usd", "0.04", "0.08"),
    ] {
        let server = endless(&format!("agent: {{{field}: {configured}}}\n"));
        server.set("model.pricing", PRICING);
        let asked_json: serde_json::Value = asked.parse().unwrap();
        let reply = server.api.post(RUNS, json!({"input": "go", field: asked_json}));
        assert_eq!(reply.header("x-hermes-ignored"), Some(field));
        server.api.wait_for_status(&id_of(&reply.expect(202), "run_id"), "failed");
        assert_eq!(server.model.take_requests().len(), 2, "{field}");

        let ran = server.home.ctl(["chat", "-Q", "-q", "go", flag, asked]).exits(1);
        assert!(ran.stderr.contains(field), "{}", ran.stderr);
        assert_eq!(server.model.take_requests().len(), 4, "{flag}");
    }
}

#[test]
fn a_money_limit_refuses_a_model_with_no_price() {
    let server = endless("");
    let message = server.refuses("max_cost_usd", json!({"max_cost_usd": 1}));
    assert!(message.contains("model.pricing"), "{message}");
    server.set("agent.max_cost_usd", "1");
    assert_has(
        &server.run_until("failed", json!({})),
        json!({"turn_exit_reason": "model_not_priced"}),
    );
    assert_eq!(server.model.request_count(), 0);
}

#[test]
fn a_provider_that_reports_no_usage_does_not_lift_a_limit() {
    let server = Server::with(ScriptedModel::always(Step::call("todo", json!({})).usage(0, 0)), "");
    server.set("model.pricing", PRICING);
    let run = server.run_until("failed", json!({"max_total_tokens": 100}));
    assert_eq!(run["turn_exit_reason"], "max_total_tokens_reached");
    let run = server.run_until("failed", json!({"max_cost_usd": 5}));
    assert_has(&run, json!({"turn_exit_reason": "cost_unknown", "receipt": {"cost_usd": null}}));
    assert_eq!(server.model.request_count(), 2);
}

#[test]
fn the_screening_models_calls_count() {
    let steps = [Step::terminal(FLAGGED), Step::text("APPROVE").usage(500, 1)];
    let server = server(steps, "approvals: {mode: smart}\n");
    let run = server.run_until("failed", json!({"max_total_tokens": 100}));
    assert_has(
        &run,
        json!({"turn_exit_reason": "max_total_tokens_reached", "usage": {"total_tokens": 516}}),
    );
}

#[test]
fn compaction_counts_and_no_call_follows_one_that_used_the_rest() {
    let server = server(
        [Step::text("notes").usage(5000, 10)],
        "compression: {protect_first_n: 0, protect_last_n: 1}\n",
    );
    server.set("model.context_length", "16000");
    let history: Vec<_> = (0..40)
        .map(|n| json!({"role": (["user", "assistant"][n % 2]), "content": "word ".repeat(200)}))
        .collect();
    let run = server
        .run_until("failed", json!({"conversation_history": history, "max_total_tokens": 1000}));
    assert_has(
        &run,
        json!({"turn_exit_reason": "max_total_tokens_reached", "usage": {"total_tokens": 5010}}),
    );
    assert_eq!(server.model.request_count(), 1);
}

#[test]
fn what_was_used_before_a_crash_still_counts() {
    let todo = Step::call("todo", json!({}));
    let mut server = server([Step::terminal("true"), Step::hang(), todo.clone(), todo], "");
    let id = server.start_with(json!({"max_total_tokens": 45, "on_restart": "resume"}));
    server.model.wait_for_requests(2);
    server.restart();
    let run = server.api.wait_for_status(&id, "failed");
    assert_has(&run, json!({"usage": {"total_tokens": 45}, "receipt": {"commands": 1}}));
}

#[test]
fn a_bad_value_is_refused_by_name() {
    let server = endless("");
    for (field, value) in [
        ("max_turns", json!(0)),
        ("max_turns", json!("3")),
        ("max_turns", json!(1.5)),
        ("max_total_tokens", json!(0)),
        ("max_total_tokens", json!(-1)),
        ("max_cost_usd", json!(0)),
        ("max_cost_usd", json!(-0.5)),
        ("max_cost_usd", json!("cheap")),
        ("toolsets", json!("file")),
        ("toolsets", json!(["fiel"])),
        ("approvals", json!("yolo")),
        ("workspace", json!("clone")),
        ("checkpoint", json!("perhaps")),
        ("output_schema", json!([])),
        ("verify", json!(" ")),
        ("verify", json!(["make"])),
        ("verify_attempts", json!(2)),
        ("files", json!({})),
        ("artifacts", json!("*.xml")),
    ] {
        server.refuses(field, json!({field: value}));
    }
    server.refuses("verify_attempts", json!({"verify": "true", "verify_attempts": 0}));
    server.refuses("files[0]", json!({"files": [{"path": "a"}]}));
    server.refuses(
        "files[0].content_base64",
        json!({"files": [{"path": "a", "content_base64": "?"}]}),
    );
    assert_eq!(server.api.get(RUNS).ok()["data"], json!([]));
}

#[test]
fn replies_with_no_answer_in_them_count() {
    let only_thought = Step::reasoning("hm").length().usage(10, 495);
    let server = server([Step::empty(), Step::call("todo", json!({})), only_thought], "");
    server.set("model.pricing", PRICING);
    let run = server.run_until("failed", json!({}));
    assert_has(&run, json!({"usage": {"total_tokens": 535}, "receipt": {"cost_usd": 1.04}}));
}
