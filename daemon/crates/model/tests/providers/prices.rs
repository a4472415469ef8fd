//! What replies cost, and which routes can be held to a limit on cost.

use hermes_core::Cost;
use hermes_model::{ModelError, Route};
use hermes_test_support::{ScriptedModel, Step};
use serde_json::{Value, json};

use super::{Client, MODES, mode, scripted};

const PRICING: &str = "  pricing: {input: 2, output: 10, cache_read: 0.5, cache_write: 4}\n";

async fn dollars(client: &Client) -> Option<f64> {
    client.ask().await.reply().cost.map(Cost::dollars)
}

fn with_usage(usage: Value) -> Step {
    let choice = json!({"message": {"content": "hi"}, "finish_reason": "stop"});
    Step::http(200, json!({"choices": [choice], "usage": usage}).to_string())
}

fn priced(client: &Client) -> Result<Route, ModelError> {
    client.models.resolve(&client.snapshot, &client.choice)?.priced_only()
}

#[tokio::test]
async fn the_providers_figure_comes_before_the_operators_prices() {
    for name in MODES {
        let step = || Step::text("hi").usage(1000, 100);
        let steps = [step().cost(0.25), step().cost(0.0), step(), step().cost(-1.0)];
        let (_model, client) = scripted(steps, &(mode(name) + PRICING));
        for expected in [0.25, 0.0, 0.003, 0.003] {
            assert_eq!(dollars(&client).await, Some(expected), "{name}");
        }
    }
}

#[tokio::test]
async fn each_form_of_usage_is_charged_in_full() {
    let details = json!({"cached_tokens": 600, "cache_write_tokens": 100});
    let upstream = json!({"upstream_inference_cost": 2});
    for (usage, expected) in [
        (json!({"prompt_tokens": 1000, "prompt_tokens_details": details}), Some(0.0013)),
        (json!({"prompt_tokens": 1000, "completion_tokens": 1, "total_tokens": 1100}), Some(0.003)),
        (json!({"cost": 0.5, "is_byok": true, "cost_details": upstream}), Some(2.5)),
        (json!({"cost": 2, "is_byok": false, "cost_details": upstream}), Some(2.0)),
        (json!({"cost_in_usd_ticks": 1_250_000_000}), Some(0.125)),
        (json!({"cost": "free"}), None),
        (Value::Null, None),
    ] {
        let (_model, client) = scripted([with_usage(usage.clone())], PRICING);
        assert_eq!(dollars(&client).await, expected, "{usage}");
    }
}

#[tokio::test]
async fn a_price_is_not_lent_to_another_model_or_endpoint() {
    let (_model, mut client) = scripted([Step::text("hi")], PRICING);
    assert!(priced(&client).is_ok());
    client.choice.model = Some("gpt-4o".into());
    assert_eq!(dollars(&client).await, None);
    let error = priced(&client).unwrap_err();
    assert_eq!(error.code(), "model_not_priced");
    let text = error.to_string();
    assert!(text.starts_with("gpt-4o (custom) ") && text.contains("set model.pricing"), "{text}");
}

#[test]
fn known_providers_are_priced_only_at_their_own_addresses() {
    let keys = "OPENAI_API_KEY=made-up\nANTHROPIC_API_KEY=made-up\nOPENROUTER_API_KEY=made-up\n";
    for (model, is_priced) in [
        ("provider: openai, default: gpt-4o", true),
        ("provider: anthropic, default: claude-sonnet-4-5-20250929", true),
        ("provider: openrouter, default: any/model", true),
        ("provider: openai, default: no-such-model", false),
        ("provider: openai, default: gpt-4o, base_url: 'http://localhost:1/v1'", false),
        ("provider: openrouter, default: gpt-4o, base_url: 'http://localhost:1/v1'", false),
        ("provider: openai, default: gpt-4o, pricing: {input: 1}", false),
        ("provider: lmstudio, default: m, pricing: {input: 0, output: 0}", true),
    ] {
        let client = Client::new(&format!("model: {{{model}}}\n"), keys);
        assert_eq!(priced(&client).is_ok(), is_priced, "{model}");
    }
}

#[tokio::test]
async fn a_fallback_is_charged_at_its_own_price_and_dropped_without_one() {
    let spare = ScriptedModel::start([Step::text("hi").usage(1000, 100)]);
    let more = format!(
        "{PRICING}providers:\n  spare:\n    base_url: {}\n    models:\n      \
         dear: {{pricing: {{input: 30, output: 100}}}}\n\
         fallback_providers:\n- {{provider: spare, model: dear}}\n- {{provider: spare, model: odd}}\n",
        spare.url()
    );
    let (_model, client) = scripted([Step::error(401, "no")], &more);
    assert_eq!(dollars(&client).await, Some(0.04));
    let route = format!("{:?}", priced(&client).unwrap());
    assert!(route.contains("dear") && !route.contains("odd"), "{route}");
}
