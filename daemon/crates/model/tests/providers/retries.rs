//! Retries, timeouts, stopping and fallback.

use std::time::{Duration, Instant, SystemTime};

use hermes_model::{Delta, Message, ModelError, Request};
use hermes_test_support::{Gate, ScriptedModel, Step, wait_until};
use serde_json::json;

use crate::{Client, MODES, mode, scripted};

const NO_RETRIES: &str = "agent:\n  api_max_retries: 0\n";

fn busy(status: u16) -> Step {
    Step::error(status, "busy").header("retry-after", "0")
}

fn fallback(to: &ScriptedModel) -> String {
    format!("fallback_providers:\n- {{provider: custom, model: spare, base_url: '{}'}}\n", to.url())
}

#[tokio::test]
async fn passing_errors_are_retried_a_bounded_number_of_times() {
    let (model, client) = scripted([busy(429), busy(500), busy(529), Step::text("ok")], "");
    let outcome = client.ask().await;
    assert_eq!((outcome.shown().as_str(), outcome.statuses().len()), ("ok", 3));

    model.push(vec![busy(503); 9]);
    assert_eq!(client.ask().await.error().code(), "provider_unavailable");
    assert_eq!(model.request_count(), 8);
}

#[tokio::test]
async fn lasting_errors_are_not_retried_and_do_not_repeat_the_key() {
    let quota = json!({"error": {"message": "no more", "code": "insufficient_quota"}});
    for (step, code, words) in [
        (
            Step::error(401, &format!("bad key {}\u{1b}[2J", ScriptedModel::KEY)),
            "provider_auth_failed",
            "check model.api_key",
        ),
        (Step::http(429, quota.to_string()), "provider_auth_failed", "no more"),
        (Step::http(404, "<html>\n  Not Found"), "provider_rejected", "<html> Not Found; check"),
        (Step::error(400, &"é".repeat(9_000)), "provider_rejected", "é…"),
    ] {
        let (model, client) = scripted([step], "");
        let error = client.ask().await.error().clone();
        let text = error.to_string();
        assert_eq!((error.code(), model.request_count()), (code, 1));
        assert!(
            text.contains(words) && !text.contains(ScriptedModel::KEY) && !text.contains('\u{1b}'),
            "{text}"
        );
    }
}

#[tokio::test]
async fn a_short_retry_after_is_waited_for_and_a_long_one_fails_at_once() {
    let limited = |after: &str| Step::error(429, "slow down").header("retry-after", after);
    let (model, client) = scripted([limited("1.1"), Step::text("ok")], "");
    let started = Instant::now();
    assert!(client.ask().await.statuses()[0].ends_with("trying again in 1.1 s"));
    assert!(started.elapsed() >= Duration::from_millis(1_100));

    let tomorrow = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(86_400));
    for after in ["7200", &tomorrow, "1e999"] {
        model.push([limited(after)]);
        assert!(
            matches!(client.ask().await.error(), ModelError::RateLimited(text) if text.contains("a wait of"))
        );
    }
    assert_eq!(model.request_count(), 5);
}

#[tokio::test]
async fn a_stop_ends_a_wait_or_a_reply_and_no_further_call_is_made() {
    for step in [Step::error(429, "").header("retry-after", "60"), Step::text("so").and_hang()] {
        let (model, client) = scripted([step], "");
        let route = client.models.resolve(&client.snapshot, &client.choice).unwrap();
        let request = Request { messages: &[Message::user("go")], ..Request::default() };
        let mut stop = |_| client.cancel.cancel();
        for _ in 0..2 {
            let result = client.models.complete(&route, request, &client.cancel, &mut stop).await;
            assert_eq!((result, model.request_count()), (Err(ModelError::Cancelled), 1));
        }
        let closed = move || wait_until("the connection to close", || model.open_replies() == 0);
        tokio::task::spawn_blocking(closed).await.unwrap();
    }
}

#[tokio::test]
async fn text_is_shown_before_the_reply_ends() {
    for name in MODES {
        let gate = Gate::new();
        let (_model, client) =
            scripted([Step::text("a").and_wait(&gate).and_text("b")], &mode(name));
        let route = client.models.resolve(&client.snapshot, &client.choice).unwrap();
        let request = Request { messages: &[Message::user("go")], ..Request::default() };
        let mut open = |_: Delta| gate.open();
        let reply = client.models.complete(&route, request, &client.cancel, &mut open).await;
        assert_eq!(reply.unwrap().message.text(), "ab");
    }
}

#[tokio::test]
async fn a_broken_stream_is_an_error_and_never_an_answer() {
    let errors = [
        json!({"error": {"code": 502, "message": "upstream"}, "choices": [{"finish_reason": "error"}]}),
        json!({"type": "error", "error": {"type": "overloaded_error", "message": "upstream"}}),
        json!({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "upstream"}}}),
    ];
    for (name, error) in MODES.into_iter().zip(errors) {
        let steps = [
            Step::text("so").and_cut_off(),
            Step::text("so").and_bytes(format!("data: {error}\n\n")),
        ];
        let (_model, client) = scripted(steps, &(mode(name) + NO_RETRIES));
        for words in ["ended before it was complete", "failed: upstream"] {
            let outcome = client.ask().await;
            assert!(
                matches!(outcome.error(), ModelError::Unavailable(text) if text.ends_with(words))
            );
        }
    }
}

#[tokio::test]
async fn a_retry_does_not_repeat_what_was_shown() {
    for (chunks, shown) in [
        (["Th", "e sky is", " blue"], "The sky is blue"),
        (["The ", "sea", "!"], "The sky\n\nThe sea!"),
    ] {
        let (_model, client) =
            scripted([Step::text("The sky").and_cut_off(), Step::chunks(chunks)], "");
        let outcome = client.ask().await;
        assert_eq!(
            (outcome.shown().as_str(), outcome.reply().message.text()),
            (shown, chunks.concat())
        );
    }
}

#[tokio::test]
async fn pings_reset_no_timer() {
    for name in MODES {
        for (step, setting) in [
            (Step::empty(), "first_token_timeout_seconds"),
            (Step::text("so"), "stale_timeout_seconds"),
            (Step::text("so"), "request_timeout_seconds"),
        ] {
            let more = format!("{}  {setting}: 0.2\n{NO_RETRIES}", mode(name));
            let (_model, client) = scripted([step.and_ping_forever()], &more);
            assert!(
                matches!(client.ask().await.error(), ModelError::Timeout(text) if text.ends_with(setting))
            );
        }
    }
}

#[tokio::test]
async fn a_slow_start_is_not_a_stall() {
    let whole = json!({"choices": [{"delta": {"content": "ok"}, "finish_reason": "stop"}]});
    let slow = Step::sse(": ping\n\n").and_sleep(Duration::from_millis(400));
    let (_model, client) =
        scripted([slow.and_bytes(format!("data: {whole}\n\n"))], "  stale_timeout_seconds: 0.1\n");
    assert_eq!(client.ask().await.shown(), "ok");
}

#[tokio::test]
async fn reasoning_alone_is_asked_about_again_and_is_never_the_answer() {
    let (model, client) = scripted([Step::reasoning("hm"), Step::text("ok")], "");
    assert_eq!(client.ask().await.reply().message, Message::assistant("ok"));
    assert!(model.last_request().last_user_text().contains("was empty"));

    model.push([Step::reasoning("hm"), Step::text("<think>hm"), Step::text(" \n")]);
    let outcome = client.ask().await;
    assert_eq!((outcome.error().code(), outcome.shown().as_str()), ("empty_reply", ""));
    model.push([Step::reasoning("hm").length()]);
    assert!(client.ask().await.error().to_string().contains("raise model.max_tokens"));
    assert_eq!(model.request_count(), 6);
}

#[tokio::test]
async fn a_model_that_only_closes_its_think_tag_is_recognised() {
    let (_model, client) = scripted(vec![Step::chunks(["plan\n", "</think>\n", "ok"]); 2], "");
    assert_eq!(client.ask().await.reply().message.text(), "ok");
    assert_eq!(client.ask().await.shown(), "ok");
}

#[tokio::test]
async fn a_fallback_serves_the_rest_of_the_turn_under_its_own_name() {
    let spare = ScriptedModel::always(Step::text("spare"));
    let exhausted = Step::error(429, "tomorrow").header("retry-after", "9999");
    let (model, client) = scripted([exhausted, Step::text("back")], &fallback(&spare));
    let route = client.models.resolve(&client.snapshot, &client.choice).unwrap();
    let request = Request { messages: &[Message::user("go")], ..Request::default() };
    for _ in 0..2 {
        let reply = client.models.complete(&route, request, &client.cancel, &mut |_| {}).await;
        assert_eq!(reply.unwrap().runtime.model, "spare");
    }
    assert_eq!((model.request_count(), route.runtime().model.as_str()), (1, "spare"));
    assert_eq!(spare.last_request().header("authorization"), None);
    assert_eq!(client.ask().await.shown(), "back");
}

#[tokio::test]
async fn when_every_provider_fails_each_is_named() {
    let spare = ScriptedModel::always(Step::error(400, "second reason"));
    let (_model, client) = scripted([Step::error(401, "first reason")], &fallback(&spare));
    let outcome = client.ask().await;
    assert!(outcome.statuses()[0].starts_with("fallback: scripted (custom) answered HTTP 401"));
    assert!(
        matches!(outcome.error(), ModelError::Auth(text) if text.contains("first reason") && text.contains("second reason"))
    );
}

#[tokio::test]
async fn a_provider_without_a_key_falls_back_but_an_overflow_does_not() {
    let spare = ScriptedModel::always(Step::text("spare"));
    let client =
        Client::new(&format!("model: {{default: m, provider: xai}}\n{}", fallback(&spare)), "");
    let outcome = client.ask().await;
    assert!(outcome.shown() == "spare" && outcome.statuses()[0].contains("XAI_API_KEY"));

    let (_model, client) = scripted([Step::error(400, "prompt is too long")], &fallback(&spare));
    assert_eq!((client.ask().await.error().code(), spare.request_count()), ("context_overflow", 1));
}
