//! Arguments, exit codes, and the commands that `hermes config` lacks.

use std::fs::{self, File, Permissions};
use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use hermes_test_support::Home;
use serde_json::json;

use super::{ENV, MODEL, YAML, assert_has, config};

#[test]
fn slips_are_told_apart_by_exit_code_and_change_nothing() {
    let home = Home::new();
    assert_eq!(
        config(&home, "get nothing.here").exits(1).stderr,
        "Config key not set: nothing.here\n"
    );
    config(&home, "unset terminal.timeout").exits(1);
    assert_has(config(&home, "set only.key").exits(1).stdout, "Usage:");
    config(&home, "frobnicate").exits(2);
    config(&home, "set a.b --dry-rnu").exits(2);
    assert_has(
        config(&home, "set approvals.mode banana").exits(1).stderr,
        "✗ Cannot set 'approvals.mode' to 'banana': it must be one of",
    );
    assert_has(config(&home, "set terminal.timeout 5 --dry-run").ok(), "+terminal.timeout: 5");
    assert_eq!(home.read(YAML) + &home.read(ENV), "");

    config(&home, "set a.b -5").ok();
    config(&home, "set -- a.c --flag").ok();
    home.ctl(["config", "set", "a.d", "- p\n- q"]).ok();
    assert_eq!(
        config(&home, "get a --json").json(),
        json!({"b": -5, "c": "--flag", "d": ["p", "q"]})
    );
}

#[test]
fn a_secret_comes_from_stdin_and_is_masked_on_a_terminal() {
    let home = Home::new();
    home.ctl_with_input(["config", "set", "A_TOKEN", "--stdin"], b"made-up-token-value\r\n").ok();
    config(&home, "set A_TOKEN --stdin").exits(1);
    assert_eq!(home.read(ENV), "A_TOKEN=made-up-token-value\n");
    for (flags, shown) in [(&[][..], "made...alue"), (&["--reveal"], "made-up-token-value")] {
        let pty = nix::pty::openpty(None, None).unwrap();
        let status = home
            .command("hermesctl")
            .args(["config", "get", "A_TOKEN"])
            .args(flags)
            .stdout(pty.slave)
            .status();
        assert!(status.unwrap().success());
        let mut screen = [0; 64];
        let length = File::from(pty.master).read(&mut screen).unwrap();
        assert_eq!(String::from_utf8_lossy(&screen[..length]).trim(), shown);
    }
}

#[test]
fn check_names_file_line_and_cause() {
    let home = Home::new();
    assert_has(config(&home, "check").ok(), "No problems");
    home.write(YAML, "approvals:\n  mode: banana\n");
    assert_has(
        config(&home, "check").exits(1).stdout,
        "config.yaml:2: approvals.mode is 'banana', but must be one of",
    );
    home.write(YAML, "agent:\n  max_turns: 7\n\tbad: 1\n");
    let found = config(&home, "check").exits(1).stdout;
    assert_has(&found, "config.yaml:3: invalid YAML");
    assert_has(&found, "1 error, 0 warnings");
    assert_has(config(&home, "set agent.max_turns 8").exits(1).stderr, "Nothing was changed");
}

#[test]
fn env_shows_each_variables_source_masked() {
    let home = Home::new().env("FROM_SERVICE", "1");
    home.write(ENV, "A_TOKEN=made-up-token-value\n");
    home.write(YAML, "GREETING: hi\nterminal: {timeout: 9}\n");
    let _daemon = home.start();
    let variables = home.ctl(["env", "--json"]).json();
    let row = |name: &str| {
        let row = variables.as_array().unwrap().iter().find(|row| row["name"] == name).unwrap();
        format!("{} {}", row["source"].as_str().unwrap(), row["value"].as_str().unwrap())
    };
    assert_eq!(
        ["FROM_SERVICE", "A_TOKEN", "GREETING", "TERMINAL_TIMEOUT"].map(row),
        ["inherited 1", ".env made...alue", "config.yaml hi", "config.yaml 9"]
    );
    assert_eq!(home.ctl(["exec", "--", "echo $GREETING"]).ok(), "hi\n");
}

#[test]
fn history_names_the_user_and_undo_takes_a_change_back() {
    let home = Home::new();
    config(&home, "set terminal.timeout 1").ok();
    config(&home, "set terminal.timeout 2").ok();
    let user = nix::unistd::User::from_uid(nix::unistd::geteuid()).unwrap().unwrap().name;
    assert_eq!(config(&home, "history --json").json()[0]["actor"], user);
    assert_has(config(&home, "history").ok(), "terminal.timeout: 1 → 2");
    assert_has(config(&home, "undo").ok(), "terminal.timeout = 1");
    assert_eq!(home.read(ENV), "TERMINAL_TIMEOUT=1\n");
    assert!(config(&home, "schema").json()["properties"]["terminal"].is_object());
}

#[test]
fn doctor_finds_and_mends() {
    let home = Home::new();
    home.write(YAML, "terminal: {timeout: 7, confine: 'off'}\n");
    home.append(YAML, MODEL);
    fs::set_permissions(
        home.write(ENV, "TERMINAL_TIMEOUT=1\nREGION=a\nREGION=b\n"),
        Permissions::from_mode(0o644),
    )
    .unwrap();
    let found = home.ctl(["doctor"]).ok();
    for finding in [
        "loses to terminal.timeout",
        "REGION is a duplicate",
        "mode 644",
        "terminal.env_passthrough REGION",
    ] {
        assert_has(&found, finding);
    }
    assert_has(home.ctl(["doctor", "--fix"]).ok(), "No problems");
    assert_eq!(home.read(ENV), "TERMINAL_TIMEOUT=7\nREGION=b\n");
}

#[test]
fn doctor_gives_the_line_that_brings_a_variable_back_to_commands() {
    let home = Home::new();
    home.write(YAML, MODEL);
    home.write(ENV, "OPENAI_API_KEY=made-up-provider-key\nREGION=eu\nTZ=UTC\n");
    let region = || home.ctl(["exec", "--", "echo $REGION"]).ok();
    let advice = || {
        let found = home.ctl(["doctor"]).ok();
        found.lines().filter(|line| line.contains("passthrough")).collect::<String>()
    };
    assert_eq!(region(), "\n");
    assert_has(advice(), ".env:2: ");
    config(&home, advice().split('`').nth(1).unwrap().trim_start_matches("hermesctl config")).ok();
    assert_eq!([region(), advice()], ["eu\n", ""]);
}

#[test]
fn doctor_does_not_advise_passthrough_for_what_a_skill_declares() {
    let home = Home::new();
    home.write(YAML, MODEL);
    home.write(ENV, "TENOR_API_KEY=made-up-skill-key\n");
    let skill =
        "---\nname: gifs\ndescription: d\nrequired_environment_variables: [TENOR_API_KEY]\n---\n";
    home.write("skills/gifs/SKILL.md", skill);
    let found = home.ctl(["doctor"]).ok();
    assert!(found.contains("such as gifs") && !found.contains("passthrough"), "{found}");
    config(&home, "set --append skills.disabled gifs").ok();
    assert_has(home.ctl(["doctor"]).ok(), "terminal.env_passthrough TENOR_API_KEY");
}

#[test]
fn doctor_names_ignored_variables_and_a_damaged_database() {
    let home = Home::new();
    let ignored = ["TERMINAL_DAYTONA_IMAGE", "HERMES_DOCKER_BINARY", "SUDO_PASSWORD"];
    home.write(ENV, ignored.map(|name| format!("{name}=x\n")).concat() + "TERMINAL_TIMEOUT=9\n");
    home.write("hermesd.db", "not a database ".repeat(500));
    let found = home.ctl(["doctor"]).exits(1).stdout;
    for (line, name) in (1..).zip(ignored) {
        assert_has(&found, &format!(".env:{line}: hermesd ignores {name}"));
    }
    assert!(found.contains("damaged") && !found.contains("TERMINAL_TIMEOUT"), "{found}");
}
