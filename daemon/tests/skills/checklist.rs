//! What an operator verifies before giving a skill a credential, on the local backend.
//!
//! `grants` has the rest: `setup_needed`, and detection in each tool. Read-only files in Docker and
//! files that reach Modal in mid-session are in the conformance suite.

use std::os::unix::fs::symlink;

use hermes_test_support::{API_KEY, Step, http_client};
use serde_json::{Value, json};

use super::{NEEDS_TENOR, Rig, TENOR_KEY, length, measure, view};

/// Each grant's name and what `sandbox check` found of it in the terminal.
fn checked(rig: &Rig, flags: &[&str]) -> Value {
    let ran = rig.home.ctl(["sandbox", "check", "--json"].iter().chain(flags));
    let check: Value = serde_json::from_str(&ran.stdout).unwrap();
    let grants = check["grants"].as_array().unwrap().iter();
    grants.map(|grant| (grant["name"].as_str().unwrap(), grant["terminal"].clone())).collect()
}

#[test]
fn a_grant_is_one_name_or_one_relative_path_and_never_a_pattern_or_a_directory() {
    let config = "terminal:\n  env_passthrough: ['*', 'TENOR_*']\n  credential_files: [oauth, '~/token.json', oauth/token.json]\n";
    let rig = Rig::new(config, &format!("TENOR_API_KEY={TENOR_KEY}\n"));
    rig.home.write("oauth/token.json", "{}");
    let expected = json!({
        "*": "refused", "TENOR_*": "refused",
        "oauth": "refused", "~/token.json": "refused", "oauth/token.json": "present",
    });
    assert_eq!(checked(&rig, &[]), expected);
    assert_eq!(length(&rig.turn(&[], [measure("TENOR_API_KEY")])[0]), 0);
}

#[test]
fn only_a_declaration_grants_and_a_mention_in_the_text_does_not() {
    let rig = Rig::with_tenor_key();
    rig.home.write("token.json", "{}");
    rig.home.write("skills/vague/SKILL.md", "Use $TENOR_API_KEY and token.json.");
    rig.add_skill("exact", &format!("{NEEDS_TENOR}required_credential_files: [token.json]\n"));
    assert_eq!(checked(&rig, &["--skill", "vague"]), json!({}));
    assert_eq!(
        checked(&rig, &["--skill", "exact"]),
        json!({"TENOR_API_KEY": "present", "token.json": "present"})
    );
    assert_eq!(length(&rig.turn(&[], [view("vague"), measure("TENOR_API_KEY")])[1]), 0);
}

#[test]
fn the_passthrough_list_cannot_carry_a_provider_gateway_or_tool_service_key() {
    let names = ["ANTHROPIC_API_KEY", "TELEGRAM_BOT_TOKEN", "TAVILY_API_KEY", "COPY_OF_ONE"];
    let dotenv = "ANTHROPIC_API_KEY=made-up-provider\nTELEGRAM_BOT_TOKEN=made-up-gateway\n\
                  TAVILY_API_KEY=made-up-service\nCOPY_OF_ONE=made-up-provider\n";
    let rig = Rig::new(&format!("terminal:\n  env_passthrough: {names:?}\n"), dotenv);
    assert_eq!(
        checked(&rig, &[]),
        names.map(|name| (name, "refused")).into_iter().collect::<Value>()
    );
    assert_eq!(rig.turn(&[], names.map(measure)).each_ref().map(length), [0; 4]);
}

#[test]
fn an_mcp_server_gets_its_own_variables_and_neither_kind_of_grant() {
    let rig = Rig::with_tenor_key();
    rig.add_skill("gifs", NEEDS_TENOR);
    rig.home.ctl(["config", "set", "terminal.env_passthrough", "[OTHER_TOKEN]"]).ok();
    rig.turn(&[], [view("gifs")]);

    let seen = rig.home.project().join("seen");
    let script = format!(
        "#!/bin/sh\necho ${{#TENOR_API_KEY}} ${{#OTHER_TOKEN}} ${{#OWN}} > '{}'\n",
        seen.display()
    );
    let server = rig.home.write_script("bin/server", &script);
    let entry = json!({"command": server, "env": {"OWN": "four"}}).to_string();
    rig.home.ctl(["config", "set", "mcp_servers.probe", &entry]).ok();
    rig.home.ctl(["mcp", "list"]).ok();
    hermes_test_support::wait_until("the server's report", || rig.home.read(&seen) == "0 0 4\n");
}

#[test]
fn a_private_file_is_refused_alike_from_the_settings_and_a_skill_wherever_a_link_puts_it() {
    let files = [
        ".env",
        "auth.json",
        "hermesctl.history",
        "/absolute.json",
        "../outside.json",
        "work-home/token.json",
        "kept/one.json",
    ];
    let rig = Rig::new("", "");
    for (link, target) in [("profiles/work", "work-home"), ("mcp-tokens", "kept")] {
        let link = rig.home.path().join(link);
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        rig.home.write(format!("{target}/token.json"), "{}");
        symlink(rig.home.path().join(target), link).unwrap();
    }
    let refused: Value = files.map(|name| (name, "refused")).into_iter().collect();
    rig.add_skill("greedy", &format!("required_credential_files: {files:?}\n"));
    assert_eq!(checked(&rig, &["--skill", "greedy"]), refused);
    rig.home.ctl(["config", "set", "terminal.credential_files", &format!("{files:?}")]).ok();
    assert_eq!(checked(&rig, &[]), refused);
}

#[tokio::test]
async fn an_api_run_never_asks_for_a_secret_and_points_to_the_command() {
    let mut rig = Rig::new("", "");
    rig.add_skill("gifs", NEEDS_TENOR);
    let api = rig.home.enable_api();
    rig.restart();
    rig.model.push([view("gifs"), Step::text("Done.")]);
    let body = json!({"messages": [{"role": "user", "content": "Go"}]});
    let request = http_client().post(format!("{api}/v1/chat/completions")).bearer_auth(API_KEY);
    request.json(&body).send().await.unwrap().error_for_status().unwrap();
    let loaded = rig.model.last_tool_json();
    assert_eq!((&loaded["setup_needed"], &loaded["setup_skipped"]), (&json!(true), &json!(false)));
    assert!(loaded["gateway_setup_hint"].as_str().unwrap().contains("hermesctl skills setup gifs"));
}
