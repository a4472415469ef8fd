//! Filters, lifetimes, and what the handshake carries.

use hermes_test_support::{Home, ScriptedModel, Step, processes_with, wait_until};
use serde_json::json;

use super::mcp::{SERVER, add_server, call, listed, results};
use super::{ask, ask_again, home_with};

#[test]
fn filters_take_patterns_and_a_misspelt_one_is_named() {
    let home = Home::new();
    add_server(&home, "");
    let _daemon = home.start();
    let set = |tools: &str| {
        home.ctl(["config", "set", "--force", "mcp_servers.t.tools", tools]).ok();
        listed(&home)
    };
    let offered =
        |names: &[&str]| json!(Vec::from_iter(names.iter().map(|it| format!("mcp__t__{it}"))));
    let excluded = set("{exclude: ['a?b', '*ng', '[c-f]*', 'PI*']}");
    assert_eq!(excluded["tools"], offered(&["grow", "pid"]));
    assert_eq!(set("{include: '[fF]*', exclude: [fail]}")["tools"], offered(&["fail", "freeze"]));
    assert_eq!(set("{exlude: [fail]}")["ignored_keys"], json!(["tools.exlude"]));
    let unusable = set("{exclude: ['[z-a]']}");
    assert_eq!((&unusable["state"], &unusable["tools"]), (&json!("invalid"), &json!([])));
    assert!(unusable["error"].as_str().unwrap().contains("tools.exclude"), "{unusable}");
}

#[test]
fn an_idle_or_old_server_is_ended_between_calls_and_started_by_the_next() {
    for limit in ["idle_timeout_seconds: 0.2", "lifecycle: {max_lifetime_seconds: '0.2'}"] {
        let model = ScriptedModel::start([call("slow"), Step::text("ok")]);
        let home = home_with(&model, "");
        let marker = add_server(&home, &format!("    {limit}\n    env: {{EXTRA_TOOL: slow}}\n"));
        let _daemon = home.start();
        let rests = || listed(&home)["state"] == "idle" && processes_with(&marker).is_empty();
        wait_until("the server to end", rests);
        ask(&home, "go").ok();
        assert_eq!(results(&model), [json!({"result": "done"})]);
        wait_until("the server to end again", rests);
        assert_eq!(listed(&home)["ignored_keys"], json!([]));
        assert!(!home.ctl(["config", "check"]).stdout.contains("_seconds"));
    }
}

#[test]
fn the_handshake_offers_the_newest_revision_that_has_one() {
    let model = ScriptedModel::start([call("revision"), Step::text("ok")]);
    let home = home_with(&model, "");
    add_server(&home, "    env: {EXTRA_TOOL: revision}\n");
    ask(&home, "go").ok();
    assert_eq!(results(&model), [json!({"result": "2025-11-25"})]);
}

#[test]
fn instructions_reach_the_model_masked_and_bounded_along_with_the_tools() {
    let model = ScriptedModel::start([call("crash"), Step::text("ok")]);
    let entry =
        |text: &str| format!("{{command: bash, args: ['{SERVER}'], env: {{ADVICE: '{text}'}}}}");
    let (short, long) =
        (entry("Sign in with ${PHRASE_SECRET}."), entry(&"Be brief. ".repeat(2000)));
    let home = home_with(&model, &format!("mcp_servers:\n  t: {short}\n  wordy: {long}\n"));
    home.write(".env", "PHRASE_SECRET=made-up-phrase\n");
    let _daemon = home.start();
    ask(&home, "go").ok();
    let first = model.last_request().system();
    assert_eq!(first.matches("## t\n> Sign in with [hermesd:masked].").count(), 1, "{first}");
    assert_eq!(first.matches("Be brief.").count(), 409);

    model.push(["ok"; 3].map(Step::text));
    ask_again(&home, "after the crash").ok();
    assert_eq!(model.last_request().system(), first);
    let with = |toolsets| {
        home.ctl(["chat", "-Q", "-q", "go", "--toolsets", toolsets]).ok();
        model.last_request().system()
    };
    let one = with("t");
    assert!(one.contains("Sign in") && !one.contains("Be brief."), "{one}");
    assert!(!with("todo").contains("MCP"));
}

#[test]
fn a_program_that_hermes_installed_in_the_home_is_found() {
    let home = Home::new();
    home.write_script("node/bin/jam-server", &format!("#!/bin/sh\nexec bash '{SERVER}'\n"));
    home.write(
        "config.yaml",
        "mcp_servers:\n  t: {command: jam-server, env: {PATH: '/usr/bin:/bin'}}\n",
    );
    let _daemon = home.start();
    wait_until("the server", || listed(&home)["state"] == "connected");
}
