//! Replies that end in unusual ways.

use hermes_test_support::{ScriptedModel, Step, wait_until};
use serde_json::{Value, json};

use super::{answer, ask, home_with};

fn chunk(delta: Value, finish: Option<&str>) -> Value {
    json!({"choices": [{"delta": delta, "finish_reason": finish}]})
}

#[test]
fn no_call_of_a_refused_or_filtered_reply_runs() {
    let arguments = json!({"command": "touch ran"});
    let function = json!({"name": "terminal", "arguments": arguments.to_string()});
    let calling = json!({"content": "So", "tool_calls": [{"id": "a", "function": function}]});
    let call = json!({"type": "tool_use", "id": "a", "name": "terminal", "input": arguments});
    let messages = Step::events([
        json!({"type": "content_block_start", "index": 0, "content_block": call}),
        json!({"type": "message_delta", "delta": {"stop_reason": "refusal"}}),
        json!({"type": "message_stop"}),
    ]);
    let gemini = Step::events([chunk(calling, Some("content_filter: RECITATION"))]);
    for (provider, step) in [("anthropic", messages), ("gemini", gemini)] {
        let model = ScriptedModel::start([step]);
        let home = home_with(provider, &model, "");
        assert!(ask(&home).exits(1).stderr.contains("content filter"));
        assert!(!home.project().join("ran").exists());
        assert_eq!(model.request_count(), 1);
    }
}

#[test]
fn half_an_emoji_or_a_missing_finish_costs_no_answer_but_a_cut_does() {
    let model = ScriptedModel::start([]);
    let home = home_with("custom", &model, "agent:\n  api_max_retries: 0\n");
    let _daemon = home.start();
    let half = r#"{"choices":[{"delta":{"content":"a\ud83d"},"finish_reason":"stop"}]}"#;
    let text = chunk(json!({"content": "ok"}), None);
    let usage = json!({"prompt_tokens": 9, "completion_tokens": 1});
    model.push([
        Step::sse(format!("data: {half}\n\n")),
        Step::events([text.clone(), json!({"choices": [], "usage": usage})]),
    ]);
    assert_eq!([answer(&home), answer(&home)], ["a\u{fffd}", "ok"]);

    let mut counted = text.clone();
    counted["usage"] = usage;
    for last in [text, counted] {
        model.push([Step::events([last])]);
        assert!(ask(&home).exits(1).stderr.contains("ended before it was complete"));
    }
}

#[test]
fn a_reply_without_end_holds_up_neither_a_stop_nor_a_timeout() {
    let event = |delta| format!("data: {}\n\n", chunk(delta, None)).repeat(20);
    let floods = [
        event(json!({"content": "a"})),
        event(json!({"content": "<think> </think>"})),
        event(json!({"tool_calls": [{"index": 0, "function": {"name": "f", "arguments": "}"}}]})),
        ": keep-alive\n".repeat(100),
    ];
    let model = ScriptedModel::start(floods.iter().map(|it| Step::empty().and_flood(it.as_str())));
    // With one thread, a reply that never yielded would stop everything.
    let home = home_with("custom", &model, "agent:\n  api_max_retries: 0\n");
    let home = home.env("TOKIO_WORKER_THREADS", "1");
    let _daemon = home.start();
    for count in 1..=floods.len() {
        let id = home.ctl(["runs", "start", "go"]).ok().trim().to_owned();
        model.wait_for_requests(count);
        home.ctl(["runs", "stop", &id]).ok();
        assert_eq!(home.ctl(["runs", "show", "--json", &id]).json()["status"], "cancelled");
        wait_until("the connection to close", || model.open_replies() == 0);
    }
    home.ctl(["config", "set", "model.request_timeout_seconds", "0.3"]).ok();
    model.push([Step::empty().and_flood(floods[1].as_str())]);
    assert!(ask(&home).exits(1).stderr.contains("request_timeout_seconds"));
}

/// Each piece ends in a brace and has a new index.
#[test]
fn arguments_in_thousands_of_pieces_are_joined() {
    let piece = |index: usize, name: &str, arguments: &str| {
        let function = json!({"name": name, "arguments": arguments});
        chunk(json!({"tool_calls": [{"index": index, "function": function}]}), None)
    };
    let pieces = [piece(0, "write_file", r#"{"path":"braces","content":"\""#)].into_iter();
    let pieces = pieces.chain((1..=3_000).map(|index| piece(index, "", "}")));
    let end = [piece(3_001, "", "\"}"), chunk(json!({}), Some("tool_calls"))];
    let model = ScriptedModel::start([Step::events(pieces.chain(end)), Step::text("ok")]);
    let home = home_with("custom", &model, "");
    assert_eq!(answer(&home), "ok");
    assert_eq!(home.read(home.project().join("braces")), format!("\"{}", "}".repeat(3_000)));
}
