//! `hermesctl sandbox check`.

use hermes_test_support::Home;
use serde_json::{Value, json};

const SKILL: &str = "---
name: gifs
description: Finds GIFs
required_environment_variables:
  - TENOR_API_KEY
  - OPENAI_API_KEY
  - {name: SPARE, optional: true}
required_credential_files: [token.json, later.json, .env, skills/gifs/SKILL.md]
---
Text.
";

fn home() -> Home {
    let home = Home::new();
    home.write("skills/gifs/SKILL.md", SKILL);
    home.write("token.json", "made-up-token-file");
    home.write(
        ".env",
        "TENOR_API_KEY=made-up-tenor\nOPENAI_API_KEY=made-up-openai\nMINE=made-up-1\n",
    );
    home.write("config.yaml", "terminal: {env_passthrough: [MINE]}\n");
    home
}

fn column(home: &Home, name: &str) -> Value {
    let ran = home.ctl(["sandbox", "check", "--skill", "gifs", "--json"]).exits(1);
    let check: Value = serde_json::from_str(&ran.stdout).unwrap();
    let grants = check["grants"].as_array().unwrap().iter();
    grants.map(|grant| (grant["name"].as_str().unwrap(), grant[name].clone())).collect()
}

#[test]
#[ignore = "needs user namespaces"]
fn each_grant_is_present_missing_or_refused_and_no_value_shows() {
    let home = home();
    let _daemon = home.start();
    let expected = json!({
        "MINE": "present", "TENOR_API_KEY": "present", "OPENAI_API_KEY": "refused",
        "SPARE": "missing", "token.json": "present", "later.json": "missing", ".env": "refused",
        "skills/gifs/SKILL.md": "present",
    });
    assert_eq!(column(&home, "terminal"), expected);
    let read_only = column(&home, "read_only");
    assert_eq!(read_only["token.json"], false);
    assert_eq!(read_only["skills/gifs/SKILL.md"], true);

    let shown = home.ctl(["sandbox", "check", "--skill", "gifs"]).exits(1);
    assert!(shown.stdout.contains("OPENAI_API_KEY: hermesd's own keys"), "{shown:?}");
    assert!(!format!("{shown:?}").contains("made-up"));
    assert!(!home.ctl(["sandbox", "check"]).ok().contains("TENOR"));
    home.ctl(["sandbox", "check", "--skill", "unknown"]).exits(1);
}

#[test]
#[ignore = "needs python3"]
fn execute_code_sees_what_the_terminal_sees() {
    let home = home();
    let _daemon = home.start();
    assert_eq!(column(&home, "execute_code"), column(&home, "terminal"));
}

#[test]
fn an_unsupported_backend_is_an_error_and_not_local() {
    let home = Home::new();
    home.write("config.yaml", "terminal: {backend: daytona}\n");
    let _daemon = home.start();
    assert!(home.ctl(["sandbox", "check"]).exits(1).stderr.contains("daytona"));
    assert!(super::exec(&home, "true").exits(125).stderr.contains("daytona"));
}
