//! Settings that Python Hermes wrote or takes.

use hermes_test_support::{Home, ScriptedModel, Step};
use serde_json::json;

use super::{ENV, YAML, assert_has, config};

/// The messages of one severity that `hermesctl` prints with `--json`.
fn messages(home: &Home, command: &str, severity: &str) -> Vec<String> {
    let ran = home.ctl(command.split(' ').chain(["--json"]));
    let report: serde_json::Value = serde_json::from_str(&ran.stdout).unwrap();
    let findings = report["findings"].as_array().unwrap().iter();
    let wanted = findings.filter(|finding| finding["severity"] == severity);
    wanted.map(|finding| finding["message"].as_str().unwrap().to_owned()).collect()
}

fn home_with(model: &ScriptedModel, yaml: &str) -> Home {
    let home = Home::new();
    home.use_model(model);
    home.append(YAML, yaml);
    home
}

#[test]
fn a_protection_that_is_not_enforced_is_a_warning_in_check_and_an_error_in_doctor() {
    let model = ScriptedModel::start([]);
    let home = home_with(
        &model,
        "hooks:\n  pre_tool_call: [{command: guard}]\n  post_tool_call: []\n\
         security: {tirith_fail_open: 'no'}\ntoolsets: [web]\nprovider_routing: {sort: price, max_price: {prompt: 1}}\nmax_concurrent_sessions: 2\n\
         tool_loop_guardrails: {loop_caps: {max_web_searches: 3}}\n\
         mcp_servers:\n  a: {command: 'true', trust: untrusted}\n  \
         b: {command: 'true', trust: untrusted, enabled: false}\n",
    );
    home.write(ENV, "HERMES_MAX_TOKENS=100\n");
    home.write(home.managed_dir().join(YAML), "privacy: {redact_pii: true}\n");
    let keys = |command, severity| -> Vec<String> {
        let found = messages(&home, command, severity);
        let keys = found.iter().filter_map(|message| message.split_once(" is not enforced: "));
        keys.map(|(key, _)| key.to_owned()).collect()
    };
    let expected = [
        "hooks.pre_tool_call",
        "max_concurrent_sessions",
        "mcp_servers.a.trust",
        "privacy.redact_pii",
        "provider_routing.max_price",
        "security.tirith_fail_open",
        "tool_loop_guardrails.loop_caps.max_web_searches",
        "toolsets",
        "HERMES_MAX_TOKENS",
    ];
    assert_eq!(keys("config check", "warning"), expected);
    assert_eq!(keys("doctor", "error"), expected);
    config(&home, "check").ok();
    assert_has(home.ctl(["doctor"]).exits(1).stdout, "config.yaml:7: hooks.pre_tool_call is not");
    let set = config(&home, "set network.force_ipv4 true").exits(0);
    assert_has(set.stderr, "network.force_ipv4 is not enforced");

    home.write(home.managed_dir().join(YAML), "{}\n");
    for key in expected.iter().chain(&["network.force_ipv4"]).filter(|key| !key.contains("pii")) {
        config(&home, &format!("unset {key}")).ok();
    }
    home.ctl(["doctor"]).ok();
}

#[test]
fn pythons_defaults_and_newer_keys_are_listed_once_and_typos_are_still_named() {
    let model = ScriptedModel::start([]);
    let many: String = (0..60).map(|n| format!("  tool_{n}: {{enabled: true}}\n")).collect();
    let home = home_with(
        &model,
        &format!(
            "toolsets: [hermes-cli]\nhooks: {{}}\nmax_concurrent_sessions: null\n\
             checkpoints: {{enabled: false}}\ncredential_pool_strategies: {{openrouter: fill_first}}\n\
             security: {{tirith_enabled: true, tirith_fail_open: true}}\n\
             auxiliary: {{vision: {{provider: auto, model: ''}}, flush_memories: {{timeout: 30}}}}\n\
             agent: {{gateway_timeout: 3600, stall_guards: true, max_trns: 3}}\n\
             display: {{tool_progress: all, added_next_year: 1, show_reasonig: true}}\n\
             providers: {{lab: {{provider: lab, base_url: 'http://127.0.0.1:1'}}}}\n\
             known_builtin_toolsets:\n{many}compression:\n  tail_mode: lean\n"
        ),
    );
    assert_eq!(
        messages(&home, "config check", "warning"),
        [
            "agent.max_trns is not a recognized config key; did you mean agent.max_turns?",
            "display.show_reasonig is not a recognized config key; did you mean display.show_reasoning?",
        ]
    );
    let found = home.ctl(["doctor"]).ok();
    for key in ["agent.stall_guards", "display", "providers.lab.provider", "compression.tail_mode"]
    {
        let lines = found.lines().filter(|line| line.contains("hermesd ignores these"));
        assert_eq!(lines.collect::<String>().matches(key).count(), 1, "{key}: {found}");
    }
}

#[test]
fn the_list_of_ignored_settings_is_whole() {
    let home = Home::new();
    let tasks = (0..50).map(|n| format!("  p{n}: {{provider: p{n}}}\n"));
    home.write(YAML, format!("providers:\n{}", tasks.collect::<String>()));
    for command in ["doctor", "config check"] {
        let note = messages(&home, command, "note").concat();
        assert_eq!(note.matches(".provider").count(), 50, "{note}");
        assert_has(home.ctl(command.split(' ')).stdout, "providers.p49.provider");
    }
}

#[test]
fn each_way_of_lifting_the_turn_limit_lifts_it() {
    let call = || Step::call("todo", json!({}));
    let model = ScriptedModel::start([call(), call(), Step::text("done")]);
    let home = home_with(&model, "");
    let _daemon = home.start();
    for word in ["unlimited", "none", "None", "inf", "-1", "'0'", "0"] {
        // The weaker spelling would apply if the value were ignored.
        home.write(YAML, format!("{}max_turns: 1\nagent:\n  max_turns: {word}\n", model.config()));
        assert_has(config(&home, "check").ok(), "No problems");
        assert_eq!(config(&home, "get agent.max_turns --json").ok(), "null\n", "{word}");
    }
    assert_eq!(home.ctl(["chat", "-Q", "-q", "go"]).ok(), "done\n");
    assert!(!model.last_request().tool_names().is_empty());
    config(&home, "set agent.max_turns unlimited").ok();
    config(&home, "set agent.max_turns many").exits(1);
}

#[test]
fn a_zero_size_and_an_empty_list_for_a_map_are_unset() {
    let home = Home::new();
    home.write(
        YAML,
        "model: {context_length: 0, max_tokens: none}\ncontext_file_max_chars: auto\n\
         mcp_servers: []\nfallback_providers: {}\nterminal: {docker_env: []}\napprovals: []\n",
    );
    assert_has(config(&home, "check").ok(), "No problems");
    config(&home, "get model.context_length").exits(1);
}

#[test]
fn the_time_zone_reaches_the_prompts_date() {
    let model = ScriptedModel::always(Step::text("done"));
    let home = home_with(&model, "");
    let _daemon = home.start();
    let prompt = || {
        home.ctl(["chat", "-Q", "-q", "go"]).ok();
        model.last_request().system()
    };
    home.write(ENV, "HERMES_TIMEZONE=Asia/Tokyo\n");
    assert_has(prompt(), "(JST)");
    config(&home, "set timezone Asia/Kolkata").ok();
    assert_has(prompt(), "(IST)");
    assert_has(config(&home, "set timezone Mars/Base").exits(0).stderr, "an IANA time zone");
    assert_has(config(&home, "check").ok(), "timezone is 'Mars/Base', but must be an IANA");
    assert_has(prompt(), "It began on");
}

#[test]
fn a_misspelt_tool_filter_is_named_and_one_fallback_may_be_a_map() {
    let model = ScriptedModel::always(Step::text("here"));
    let home = Home::new();
    let (url, key) = (model.url(), ScriptedModel::KEY);
    home.write(
        YAML,
        format!(
            "mcp_servers: {{db: {{command: 'true', sampling: {{}}, tools: {{exlude: [drop]}}}}}}\n\
             fallback_providers: {{provider: custom, model: m, base_url: '{url}', api_key: {key}}}\n"
        ),
    );
    let [warning] = &messages(&home, "config check", "warning")[..] else { panic!() };
    assert_has(warning, "mcp_servers.db.tools.exlude is not a recognized");
    assert_has(home.ctl(["doctor"]).ok(), "only a fallback can answer");
}
