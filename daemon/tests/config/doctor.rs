//! `doctor` on homes that cannot answer a prompt. It calls no provider.

use hermes_test_support::{Home, ScriptedModel, Step};

use super::{ENV, YAML, assert_has};

const OPENROUTER: &str = "model: {provider: openrouter, default: m}";
const OWN: &str = "model: {provider: custom, default: m, base_url: 'https://127.0.0.1:1/v1'}";

#[test]
fn each_reason_is_an_error_with_its_way_out() {
    let home = Home::new();
    let _daemon = home.start();
    let custom = |rest: &str| format!("model: {{provider: custom, {rest}}}");
    for (yaml, dotenv, expected) in [
        ("", "", "no model is set; run `hermesctl setup`"),
        ("{}", "OPENROUTER_API_KEY=made-up", "no model is set"),
        ("model: m", "A=1", "no provider key is set"),
        ("model: {provider: openai-codex, default: m}", "A=1", "openai-codex is not supported"),
        ("model: {provider: opnrouter, default: m}", "A=1", "opnrouter is unknown"),
        (OPENROUTER, "OPENROUTER_API_KEY=", "config set OPENROUTER_API_KEY KEY"),
        (OPENROUTER, "OPENROUTER_API_KEY=your_api_key_here", "OPENROUTER_API_KEY is a placeholder"),
        (OPENROUTER, "OPENROUTER_API_KEY=sk-or-v1-...", "OPENROUTER_API_KEY is a placeholder"),
        ("model: {provider: deepseek, default: m, api_key: $KEY}", "A=1", "add the braces"),
        (
            &custom("default: m, base_url: 'http://127.0.0.1:1', api_key: '${NO}'"),
            "A=1",
            "add it to .env",
        ),
        (&custom("default: m, base_url: 'http://${NO}/v1'"), "A=1", "base_url"),
        (
            &custom("default: '${NO}', base_url: 'http://127.0.0.1:1'"),
            "A=1",
            "the model of provider",
        ),
        (&custom("default: m, base_url: '127.0.0.1:1'"), "A=1", "model.base_url is not a URL"),
        (&custom("default: m"), "A=1", "has no address"),
        (OWN, "SSL_CERT_FILE=missing.pem", "cannot use the CA certificates"),
        (&format!("{OWN}\nterminal: {{backend: ssh}}"), "A=1", "the ssh backend"),
        (&format!("{OWN}\nterminal: {{backend: daytona}}"), "A=1", "daytona"),
        ("model: [", "A=1", "invalid YAML"),
    ] {
        home.write(YAML, yaml);
        home.write(ENV, dotenv);
        let report = home.ctl(["doctor", "--json"]).exits(1).stdout;
        let report: serde_json::Value = serde_json::from_str(&report).unwrap();
        let findings = report["findings"].as_array().unwrap().iter();
        let errors = findings.filter(|finding| finding["severity"] == "error");
        assert_has(errors.map(|error| error["message"].to_string()).collect::<String>(), expected);
    }
}

#[test]
fn a_working_fallback_can_answer() {
    let model = ScriptedModel::always(Step::text("here"));
    let home = Home::new();
    let (url, key) = (model.url(), ScriptedModel::KEY);
    home.write(
        YAML,
        format!(
            "model: {{provider: openai-codex, default: m}}\nfallback_providers:\n\
             - {{provider: nowhere, model: m}}\n\
             - {{provider: custom, model: m, base_url: '{url}', api_key: {key}}}\n"
        ),
    );
    let found = home.ctl(["doctor"]).ok();
    assert_has(&found, "⚠ only a fallback can answer: provider openai-codex is not supported");
    assert_has(&found, "⚠ fallback 1 cannot answer: provider nowhere is unknown");
    assert_eq!(model.request_count(), 0);
    assert_eq!(home.ctl(["chat", "-Q", "-q", "go"]).exits(0).stdout, "here\n");
}

#[test]
fn a_key_in_the_callers_environment_counts_and_an_own_server_takes_any_key() {
    let home = Home::new();
    let _daemon = home.start();
    home.write(YAML, OPENROUTER);
    home.ctl(["doctor"]).exits(1);
    let mut doctor = home.command("hermesctl");
    hermes_test_support::run(doctor.arg("doctor").env("OPENROUTER_API_KEY", "made-up"), b"").ok();
    home.write(YAML, OWN.replace('}', ", api_key: your-key}"));
    home.ctl(["doctor"]).ok();
}
