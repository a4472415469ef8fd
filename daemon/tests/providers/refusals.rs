//! Errors that one provider words in its own way.

use hermes_test_support::{Provider, ScriptedModel, Step};
use serde_json::json;

use super::{
    SMALL_IMAGE, WIDE_IMAGE, add_tools, answer, ask, fallback, home_with, look, next_answer,
};

fn coded(status: u16, code: &str, message: &str) -> Step {
    Step::http(status, json!({"error": {"code": code, "message": message}}).to_string())
}

#[test]
fn only_the_image_that_claude_names_is_dropped() {
    let model = ScriptedModel::start([look(), Step::text("a"), Step::text("b")]);
    let model = model.imitating(Provider::Anthropic);
    let home = home_with("anthropic", &model, "");
    add_tools(&home, [], &[SMALL_IMAGE, WIDE_IMAGE]);
    let _daemon = home.start();
    assert_eq!([answer(&home), next_answer(&home)], ["a", "b"]);
    let last = model.last_request();
    assert!(last.contains(SMALL_IMAGE) && !last.contains(WIDE_IMAGE));
    assert_eq!(model.take_refusals().len(), 1);
}

#[test]
fn an_unexplained_refusal_is_tried_without_images_only_if_there_are_any() {
    let refusal = || coded(400, "1210", "Invalid API parameter, please check the documentation.");
    let model = ScriptedModel::start([look(), refusal(), Step::text("ok"), refusal()]);
    let home = home_with("zai", &model, "");
    add_tools(&home, [], &[SMALL_IMAGE]);
    assert_eq!(answer(&home), "ok");
    assert!(!model.last_request().contains(SMALL_IMAGE));
    ask(&home).exits(1);
    assert_eq!(model.request_count(), 4);
}

#[test]
fn a_tool_that_is_refused_by_name_is_left_out_and_named() {
    let model = ScriptedModel::respond(|request| match request.contains("mcp__t__bad") {
        true => Step::error(400, "Invalid schema for function 'mcp__t__bad': not a 'regex'."),
        false => Step::text("ok"),
    });
    let home = home_with("openai", &model, "");
    add_tools(&home, [("bad".to_owned(), json!({"type": "object"}))], &[]);
    let ran = ask(&home).exits(0);
    assert!(format!("{}{}", ran.stdout, ran.stderr).contains("mcp__t__bad"));
    assert!(model.last_request().tool_names().contains(&"mcp__t__look".to_owned()));
}

#[test]
fn a_wait_that_is_stated_in_the_body_is_honoured() {
    let google = |delay: &str| {
        let error = json!({"message": "Quota exceeded", "details": [{}, {"retryDelay": delay}]});
        Step::http(429, json!([{"error": error}]).to_string())
    };
    let steps = [Step::error(429, "Please try again in 100ms."), google("0.2s"), google("7200s")];
    let model = ScriptedModel::start(steps);
    let ran = ask(&home_with("custom", &model, "")).exits(1);
    let shown = format!("{}{}", ran.stdout, ran.stderr).split_whitespace().collect::<String>();
    for words in ["againin0.1s", "againin0.2s", "waitof7200s"] {
        assert!(shown.contains(words), "{shown}");
    }
}

#[test]
fn a_request_over_groqs_rate_limit_falls_back_and_is_not_compacted() {
    let too_large = "Request too large for model `m` on tokens per minute (TPM): Limit 6000";
    let model = ScriptedModel::always(coded(413, "rate_limit_exceeded", too_large));
    let spare = ScriptedModel::always(Step::text("spare"));
    assert_eq!(answer(&home_with("groq", &model, &fallback(&spare))), "spare");
    assert_eq!(model.request_count(), 1);
}

#[test]
fn a_call_that_the_provider_cannot_read_is_asked_for_again() {
    let message = "Failed to call a function";
    let in_stream = json!({"error": {"code": "tool_use_failed", "message": message}});
    let reason = "function_call_filter: MALFORMED_FUNCTION_CALL";
    let gemini = Step::events([json!({"choices": [{"delta": {}, "finish_reason": reason}]})]);
    let model = ScriptedModel::start([]);
    let home = home_with("groq", &model, "");
    let _daemon = home.start();
    for slip in [coded(400, "tool_use_failed", message), Step::events([in_stream]), gemini.clone()]
    {
        model.push([slip, Step::text("ok")]);
        assert_eq!(answer(&home), "ok");
        assert!(model.take_requests()[1].last_user_text().contains("tool call was not valid"));
    }
    model.push(vec![gemini; 4]);
    ask(&home).exits(1);
    assert_eq!(model.request_count(), 3);
}

#[test]
fn vllms_lower_bound_halves_the_cap() {
    let model = ScriptedModel::respond(|request| {
        match request.body["max_tokens"].as_u64().unwrap() {
            ..=8_000 => Step::text("ok"),
            cap => {
                let least = 32_768 - cap + 1;
                let message = format!(
                    "This model's maximum context length is 32768 tokens. However, you requested {cap} output tokens and your prompt contains at least {least} input tokens, for a total of at least 32769 tokens."
                );
                Step::error(400, &message)
            }
        }
    });
    assert_eq!(answer(&home_with("vllm", &model, "  max_tokens: 32000\n")), "ok");
    let caps: Vec<_> = model.requests().iter().map(|it| it.body["max_tokens"].clone()).collect();
    assert_eq!(caps, [32_000, 16_000, 8_000]);
}

#[test]
fn other_words_for_an_overflow_compact_too() {
    for words in [
        "Input length 9000 exceeds the maximum allowed input length of 8192 tokens.",
        "Please reduce the length of the messages or completion.",
    ] {
        let big = || Step::terminal("printf '%08000d' 0");
        let steps = [big(), big(), Step::error(400, words), Step::text("notes"), Step::text("ok")];
        let model = ScriptedModel::start(steps);
        assert_eq!(answer(&home_with("custom", &model, "")), "ok", "{words}");
    }
}

#[test]
fn a_gateway_that_recommends_responses_but_lacks_it_is_asked_without_the_effort() {
    let model = ScriptedModel::respond(|request| match request.path.as_str() {
        "/v1/responses" => Step::error(404, "no such route"),
        _ if request.contains("reasoning_effort") => {
            Step::error(400, "Tools with reasoning_effort are not supported. Use /v1/responses.")
        }
        _ => Step::text("ok"),
    });
    assert_eq!(answer(&home_with("custom", &model, "agent:\n  reasoning_effort: low\n")), "ok");
}
