//! Resolving contacts no one, so these tests can name real hosts.

use hermes_core::{Message, ToolCall};
use hermes_secret::Secret;
use serde_json::Value;

use super::*;
use crate::call::Request;
use crate::wire::{self, Tuning};

const KEYS: &str = "OPENROUTER_API_KEY=router\nOPENAI_API_KEY=openai\nANTHROPIC_API_KEY=anthropic\n\
    GROQ_API_KEY=groq\nGEMINI_API_KEY=gemini\nDEEPSEEK_API_KEY=deepseek\nMINE=mine\n";

fn resolve(yaml: &str, dotenv: &str, choice: &Choice) -> Result<Route, ModelError> {
    route(&Snapshot::from_text("/nonexistent", yaml, dotenv, Default::default()), choice)
}

fn describe(target: &Target) -> String {
    let key = target.key.as_ref().map_or("-", Secret::expose);
    format!("{} {} {} {key}", target.provider, target.model, target.completion_url(target.protocol))
}

fn serving(yaml: &str, dotenv: &str) -> String {
    describe(resolve(yaml, dotenv, &Choice::default()).unwrap().serving())
}

#[test]
fn auto_takes_the_first_provider_whose_key_is_set() {
    for (dotenv, expected) in [
        (KEYS, "openrouter m https://openrouter.ai/api/v1/chat/completions router"),
        ("OPENAI_API_KEY=k", "openai-api m https://api.openai.com/v1/responses k"),
        (
            "OPENAI_API_KEY=sk-or-k",
            "openrouter m https://openrouter.ai/api/v1/chat/completions sk-or-k",
        ),
        (
            "OPENROUTER_API_KEY=\nANTHROPIC_API_KEY=k",
            "anthropic m https://api.anthropic.com/v1/messages k",
        ),
        ("KIMI_API_KEY=k", "kimi-coding m https://api.moonshot.ai/v1/chat/completions k"),
        (
            "KIMI_API_KEY=sk-kimi-k",
            "kimi-coding m https://api.kimi.com/coding/v1/messages sk-kimi-k",
        ),
        ("MINIMAX_API_KEY=k", "minimax m https://api.minimax.io/anthropic/v1/messages k"),
        (
            "OPENROUTER_API_KEY=k\nOPENROUTER_BASE_URL=http://gate.test/v1/",
            "openrouter m http://gate.test/v1/chat/completions k",
        ),
        (
            "XAI_API_KEY=k\nGROQ_API_KEY=g\nHERMES_INFERENCE_PROVIDER=groq",
            "groq m https://api.groq.com/openai/v1/chat/completions g",
        ),
    ] {
        assert_eq!(serving("model: m", dotenv), expected);
    }
}

#[test]
fn a_key_goes_only_to_its_own_provider() {
    for (section, expected) in [
        ("base_url: 'http://own.test/v1'", "custom m http://own.test/v1/chat/completions -"),
        (
            "provider: ollama, base_url: 'http://own.test/v1/chat/completions'",
            "custom m http://own.test/v1/chat/completions -",
        ),
        (
            "provider: openrouter, base_url: 'http://own.test/v1'",
            "openrouter m http://own.test/v1/chat/completions -",
        ),
        (
            "provider: custom, base_url: 'https://api.groq.com/openai/v1'",
            "custom m https://api.groq.com/openai/v1/chat/completions groq",
        ),
        (
            "provider: custom, base_url: 'http://api.groq.com/v1'",
            "custom m http://api.groq.com/v1/chat/completions -",
        ),
        (
            "provider: custom, base_url: 'https://api.groq.com.own.test'",
            "custom m https://api.groq.com.own.test/chat/completions -",
        ),
        (
            "provider: custom, base_url: 'https://api.groq.co'",
            "custom m https://api.groq.co/chat/completions -",
        ),
        (
            "provider: claude, base_url: 'https://openrouter.ai/api/v1', api_key: old",
            "anthropic m https://api.anthropic.com/v1/messages anthropic",
        ),
        (
            "provider: anthropic, base_url: 'https://gate.test/v1?a=b'",
            "anthropic m https://gate.test/v1/messages?a=b anthropic",
        ),
        (
            "provider: gemini, base_url: 'https://generativelanguage.googleapis.com/v1beta'",
            "gemini m https://generativelanguage.googleapis.com/v1beta/openai/chat/completions gemini",
        ),
    ] {
        assert_eq!(serving(&format!("model: {{default: m, {section}}}"), KEYS), expected);
    }
}

#[test]
fn a_choice_of_another_endpoint_takes_nothing_from_the_model_section() {
    let yaml = "model: {default: m, provider: custom, base_url: 'http://own.test/v1', api_key: own, \
        api_mode: codex_responses, default_headers: {X-Own: a}}";
    let some = |text: &str| Some(text.to_owned());
    for (choice, expected) in [
        (
            Choice { model: some("n"), ..Choice::default() },
            "custom n http://own.test/v1/responses own",
        ),
        (
            Choice { provider: some("Groq"), ..Choice::default() },
            "groq m https://api.groq.com/openai/v1/chat/completions groq",
        ),
        (
            Choice { base_url: some("http://other.test"), ..Choice::default() },
            "custom m http://other.test/chat/completions -",
        ),
    ] {
        let route = resolve(yaml, KEYS, &choice).unwrap();
        assert_eq!(describe(route.serving()), expected);
        assert_eq!(route.serving().headers.contains_key("x-own"), expected.ends_with("own"));
    }
}

#[test]
fn named_providers_work_in_every_spelling() {
    let expected = "custom:my-box m http://box.test/v1/messages mine";
    for yaml in [
        "model: {provider: my-box}\nproviders: {my-box: {api: 'http://box.test', key_env: MINE, transport: anthropic_messages, default_model: m}}",
        "model: {provider: 'custom:My Box', default: m, base_url: 'http://old.test', api_key: old}\n\
         custom_providers: [{name: My Box, baseUrl: 'http://box.test/v1', apiKey: '${MINE}', apiMode: anthropic_messages}]",
    ] {
        assert_eq!(serving(yaml, KEYS), expected);
    }
}

#[test]
fn fallbacks_keep_their_order_less_repeats_and_unusable_entries() {
    let yaml = "model: m\nfallback_providers:\n- {provider: openrouter, model: m}\n- {provider: groq}\n\
        - {provider: xai, model: x}\n- {provider: groq, model: g}\n\
        - {provider: custom, model: c, base_url: 'http://own.test', key_env: MINE}\n\
        fallback_model: {provider: anthropic, model: a}";
    let models = |choice: &Choice| {
        let route = resolve(yaml, KEYS, choice).unwrap();
        route.in_turn().map(|(_, target)| target.model.clone()).collect::<Vec<_>>()
    };
    assert_eq!(models(&Choice::default()), ["m", "g", "c", "a"]);
    assert_eq!(models(&Choice { no_fallback: true, ..Choice::default() }), ["m"]);
}

#[test]
fn unusable_settings_say_what_to_do() {
    for (yaml, dotenv, advice) in [
        ("", "", "hermesctl config set model.default"),
        ("", KEYS, "hermesctl config set model.default"),
        ("model: m", "HF_TOKEN=k", "hermesctl config set OPENROUTER_API_KEY"),
        ("model: {default: m, provider: openrouter}", "OPENAI_API_KEY=k", "set OPENROUTER_API_KEY"),
        ("model: {default: m, provider: custom}", KEYS, "set model.base_url"),
        ("model: {default: m, base_url: 'localhost:8080'}", "", "model.base_url is not a URL"),
        ("model: {default: m, provider: bedrock}", KEYS, "not supported, because it needs AWS"),
        (
            "model: {default: m, provider: openai-codex}",
            KEYS,
            "not supported, because it needs an OAuth",
        ),
        ("model: m", "ANTHROPIC_TOKEN=sk-ant-oat01-x", "OAuth token, which is not supported"),
        (
            "model: {default: m, api_mode: bedrock_converse}",
            KEYS,
            "bedrock_converse is not supported",
        ),
        ("model: {default: m, provider: acme}", KEYS, "acme is unknown"),
        ("model: {default: m, api_key: '${GONE}'}", KEYS, "names a variable that is not set"),
        ("model: {default: m, api_key: \"a\\nb\"}", KEYS, "holds a line break"),
        (
            "model: {default: m, provider: a}\nproviders: {a: {url: 'http://a.test', key_env: GONE}}",
            "",
            "add GONE",
        ),
        (
            "model: {default: m, provider: a}\nproviders: {a: {url: 'http://a.test', enabled: no}}",
            "",
            "disabled",
        ),
    ] {
        let error = resolve(yaml, dotenv, &Choice::default()).unwrap_err();
        assert!(error.to_string().contains(advice), "{yaml}: {error}");
    }
}

#[test]
fn configured_timeouts_win_over_the_allowance_for_local_servers() {
    let first_token = |url: &str, more: &str| {
        let yaml = format!("model: {{default: m, base_url: '{url}'{more}");
        resolve(&yaml, "", &Choice::default()).unwrap().serving().timeouts.first_token.as_secs()
    };
    assert_eq!(first_token("https://far.test", "}"), 600);
    assert_eq!(first_token("http://localhost:1", "}"), 900);
    assert_eq!(first_token("http://localhost:1", ", first_token_timeout_seconds: 7}"), 7);
    let entry = "}\nproviders: {a: {url: 'http://localhost:1', models: {m: {first_token_timeout_seconds: '8'}}}}";
    assert_eq!(first_token("http://localhost:1", entry), 8);
}

#[test]
fn each_dialect_gets_what_its_provider_requires() {
    let call = ToolCall::new("x".repeat(50), "f", &Value::Null);
    let messages = [Message::user("go"), Message::calling("", vec![call])];
    for (section, effort, pointer, expected) in [
        ("provider: openrouter", "high", "/reasoning/effort", "high"),
        ("provider: openrouter", "high", "/messages/2/content/0/cache_control/type", "ephemeral"),
        ("provider: deepseek", "none", "/thinking/type", "disabled"),
        ("provider: deepseek", "high", "/messages/1/reasoning_content", " "),
        (
            "provider: gemini",
            "low",
            "/messages/1/tool_calls/0/extra_content/google/thought_signature",
            "skip_thought_signature_validator",
        ),
        (
            "provider: openai, api_mode: chat_completions",
            "low",
            "/messages/2/tool_call_id",
            "call00000",
        ),
    ] {
        let yaml = format!(
            "model: {{default: a/claude, {section}}}\nagent: {{reasoning_overrides: {{claude: {effort}}}}}"
        );
        let route = resolve(&yaml, KEYS, &Choice::default()).unwrap();
        let request = Request { messages: &messages, ..Request::default() };
        let body = wire::body(route.serving(), &request, &Tuning::new(route.serving()));
        let body: Value = serde_json::from_str(&body).unwrap();
        assert_eq!(body.pointer(pointer).and_then(Value::as_str), Some(expected), "{section}");
    }
}

#[test]
fn the_variables_in_use_are_those_of_the_model_and_its_fallbacks() {
    let yaml = "model: m\nfallback_model: {provider: hf, model: h}";
    let dotenv = format!("{KEYS}HF_TOKEN=hub");
    let snapshot = Snapshot::from_text("/nonexistent", yaml, &dotenv, Default::default());
    assert_eq!(keys_in_use(&snapshot), ["OPENROUTER_API_KEY", "HF_TOKEN"]);
}

#[test]
fn settings_that_used_a_name_or_address_before_the_table_did_keep_their_meaning() {
    let dotenv = "MINIMAX_API_KEY=global\nNOVITA_API_KEY=novita";
    for (yaml, expected) in [
        (
            "model: {default: m, provider: novita-ai}",
            "novita m https://api.novita.ai/openai/v1/chat/completions novita",
        ),
        (
            "model: {default: m, provider: minimax, base_url: 'https://api.minimaxi.com/anthropic'}",
            "minimax m https://api.minimaxi.com/anthropic/v1/messages global",
        ),
        (
            "model: {default: m, provider: novita}\nproviders: {novita: {url: 'http://own.test'}}",
            "custom:novita m http://own.test/chat/completions -",
        ),
        (
            "model: {default: m, base_url: 'https://api.upstage.ai/v1'}",
            "custom m https://api.upstage.ai/v1/chat/completions -",
        ),
        (
            "model: {default: m, provider: novita, base_url: 'https://api.upstage.ai/v1'}",
            "novita m https://api.novita.ai/openai/v1/chat/completions novita",
        ),
    ] {
        assert_eq!(serving(yaml, dotenv), expected);
    }
}
