//! Refusals that call for a different request, or for a shorter history.

use hermes_model::{Message, ModelError, Part, ToolCall};
use hermes_test_support::{ScriptedModel, Step};
use serde_json::json;

use crate::{Client, mode, scripted};

const CAP: &str = "  max_tokens: 64000\n";

#[tokio::test]
async fn a_refused_output_cap_is_lowered_and_the_history_kept() {
    for (complaint, lowered, remembered) in [
        (
            "max_tokens: 64000 > 8192, which is the maximum allowed number of output tokens for m-2025-20241",
            8_192,
            true,
        ),
        (
            "max_tokens is too large: 64000. This model supports at most 16,384 completion tokens.",
            16_384,
            true,
        ),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8_192, true),
        ("`max_tokens` is too high", 32_000, true),
        (
            "input length and `max_tokens` exceed context limit: 180000 + 64000 > 200000",
            20_000,
            false,
        ),
        (
            "maximum context length is 32768 tokens. However, you requested 66000 tokens (2000 in the messages, 64000 in the completion)",
            30_768,
            false,
        ),
        (
            "needs more credits, or fewer max_tokens. You requested up to 64000 tokens, but can only afford 3000",
            3_000,
            false,
        ),
    ] {
        let (model, client) =
            scripted([Step::error(400, complaint), Step::text("a"), Step::text("b")], CAP);
        client.ask().await.reply();
        client.ask().await.reply();
        let [first, second, third] = model.requests().try_into().unwrap();
        assert_eq!(second.body["max_tokens"], lowered, "{complaint}");
        assert_eq!(second.body["messages"], first.body["messages"]);
        assert_eq!(
            third.body["max_tokens"],
            if remembered { lowered } else { 64_000 },
            "{complaint}"
        );
    }
}

#[tokio::test]
async fn a_cap_that_is_always_refused_ends_in_an_error() {
    let model = ScriptedModel::always(Step::error(400, "max_tokens is wrong"));
    assert_eq!(
        Client::new(&(model.config() + CAP), "").ask().await.error().code(),
        "provider_rejected"
    );
    assert_eq!(model.request_count(), 7);
}

#[tokio::test]
async fn an_overflow_comes_back_at_once_with_the_limit() {
    let refused = |message| Step::error(400, message);
    let llama =
        json!({"error": {"message": "request exceeds the available context size", "n_ctx": 4096}});
    let coded = json!({"type": "error", "code": "context_length_exceeded", "message": "too much"});
    let gemini = json!([{"error": {"message": "The input token count (9) exceeds the maximum number of tokens allowed (1048576)."}}]);
    for (step, expected) in [
        (refused("prompt is too long: 210000 tokens > 200000 maximum"), Some(200_000)),
        (
            refused(
                "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
            ),
            Some(8_192),
        ),
        (
            refused("input length and `max_tokens` exceed context limit: 199900 + 64000 > 200000"),
            Some(200_000),
        ),
        (Step::http(400, llama.to_string()), Some(4_096)),
        (Step::http(400, gemini.to_string()), Some(1_048_576)),
        (Step::events([coded]), None),
        (Step::http(413, ""), None),
    ] {
        let (model, client) = scripted([step], CAP);
        let outcome = client.ask().await;
        assert!(
            matches!(outcome.error(), ModelError::ContextOverflow { limit, .. } if *limit == expected),
            "{:?}",
            outcome.error()
        );
        assert_eq!(model.request_count(), 1);
        let route = client.models.resolve(&client.snapshot, &client.choice).unwrap();
        assert_eq!(client.models.context_length(&route).await, expected.unwrap_or(128_000));
    }
}

#[tokio::test]
async fn a_strict_provider_gets_the_request_without_what_it_refused() {
    let more = format!("{CAP}agent:\n  reasoning_effort: low\n");
    for (complaint, gone) in [
        (
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
            "\"max_tokens",
        ),
        ("Unknown field stream_options", "stream_options"),
        ("messages.2.reasoning_content: Extra inputs are not permitted", "reasoning_content"),
        ("Unrecognized request argument: reasoning_effort", "reasoning_effort"),
        ("image input is not supported", "image_url"),
    ] {
        let steps = [
            Step::reasoning("hm").and_call("terminal", json!({})),
            Step::error(400, complaint),
            Step::text("ok"),
        ];
        let (model, client) = scripted(steps, &more);
        let image =
            Message::User { content: vec![Part::Image { url: "data:,".into(), detail: None }] };
        let history = [image, client.ask().await.reply().message.clone()];
        let outcome = client.send(&history).await;
        let sent: Vec<_> = model
            .requests()
            .iter()
            .map(|request| request.body.to_string().contains(gone))
            .collect();
        assert_eq!(
            (outcome.shown().as_str(), &sent[1..]),
            ("ok", &[true, false][..]),
            "{complaint}"
        );
        assert_eq!(
            outcome.statuses().len(),
            usize::from(matches!(gone, "reasoning_effort" | "image_url"))
        );
    }
}

#[tokio::test]
async fn a_refused_signature_does_not_end_the_session() {
    let refusal = Step::error(400, "messages.1.content.0: Invalid `signature` in `thinking` block");
    let steps = [Step::reasoning("hm").and_text("a"), refusal, Step::text("ok")];
    let (model, client) = scripted(steps, &mode("anthropic_messages"));
    let history =
        [Message::user("go"), client.ask().await.reply().message.clone(), Message::user("on")];
    assert_eq!(client.send(&history).await.shown(), "ok");
    assert!(!model.last_request().contains("signature"));
}

/// As a stop, a failed turn and a change of provider leave it.
fn uneven_history() -> Vec<Message> {
    let call = ToolCall::new("toolu_01-from-elsewhere", "terminal", &json!({}));
    vec![
        Message::assistant("Welcome."),
        Message::user("one"),
        Message::user("two"),
        Message::assistant("Cut o"),
        Message::calling("", vec![call.clone()]),
        Message::result(&call, "ran"),
        Message::user("three"),
    ]
}

#[tokio::test]
async fn a_server_that_wants_roles_to_alternate_gets_them_so() {
    for (status, complaint) in [
        (400, "Unexpected role 'user' after role 'tool'"),
        (500, "Conversation roles must alternate user/assistant/user/assistant/..."),
    ] {
        let (model, client) =
            scripted([Step::error(status, complaint), Step::text("a"), Step::text("b")], "");
        for expected in ["a", "b"] {
            assert_eq!(client.send(&uneven_history()).await.shown(), expected);
            let turns = model.last_request().turns();
            let roles: String = turns.iter().map(|(role, _)| &role[..1]).collect();
            assert_eq!(roles, "suauauauatau", "{complaint}");
        }
    }
}

#[tokio::test]
async fn a_server_that_wants_short_call_ids_gets_them() {
    let refusal = Step::error(
        400,
        "Tool call id was toolu_01 but must be a-z, A-Z, 0-9, with a length of 9.",
    );
    let (model, client) = scripted([refusal, Step::text("ok")], "");
    assert_eq!(client.send(&uneven_history()).await.shown(), "ok");
    assert!(model.last_request().contains("call00000") && !model.last_request().contains("toolu"));
}
