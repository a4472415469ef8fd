//! What `hermes config` prints and writes, line for line. No daemon runs, so one starts on demand.

use hermes_test_support::{Home, run};

use super::{ENV, YAML, assert_has, config, path};

#[test]
fn the_confirmation_names_the_file_and_the_mirror_is_announced_on_stderr() {
    let home = Home::new();
    let (yaml, env) = (path(&home, YAML), path(&home, ENV));
    assert_eq!(
        config(&home, "set OPENROUTER_API_KEY sk-or-demo123").ok(),
        format!("✓ Set OPENROUTER_API_KEY in {env}\n")
    );
    let set = config(&home, "set terminal.timeout 30").exits(0);
    assert_eq!(set.stdout, format!("✓ Set terminal.timeout = 30 in {yaml}\n"));
    assert_eq!(set.stderr, format!("  Mirrored to TERMINAL_TIMEOUT in {env}\n"));
    config(&home, "set FOO_API_KEY testvalue").ok();
    config(&home, "set foo.somekey testvalue").ok();
    assert_eq!(home.read(YAML), "terminal:\n  timeout: 30\nfoo:\n  somekey: testvalue\n");
    assert_eq!(
        home.read(ENV),
        "OPENROUTER_API_KEY=sk-or-demo123\nTERMINAL_TIMEOUT=30\nFOO_API_KEY=testvalue\n"
    );
    assert_eq!(
        config(&home, "unset terminal.timeout").ok(),
        format!("✓ Unset terminal.timeout from {yaml}\n")
    );
    assert_eq!(
        config(&home, "unset FOO_API_KEY").ok(),
        format!("✓ Unset FOO_API_KEY from {env}\n")
    );
    assert_eq!(
        [config(&home, "path").ok(), config(&home, "env-path").ok()],
        [yaml + "\n", env + "\n"]
    );
}

#[test]
fn values_are_coerced_and_an_unknown_key_is_saved_with_a_hint() {
    let home = Home::new();
    let yaml = path(&home, YAML);
    assert_eq!(
        config(&home, "set approvals.mode off").ok(),
        format!("✓ Set approvals.mode = off in {yaml}\n")
    );
    assert_eq!(
        config(&home, r#"set platform_toolsets.line ["file","web"]"#).ok(),
        format!(
            "✓ Set platform_toolsets.line = ['file', 'web'] in {yaml}\n\
             ⚠ 'platform_toolsets.line' is not a recognized config key — it was saved anyway,\n  \
             but Hermes may not read it.\n  Did you mean: platform_hints.line\n"
        )
    );
    assert_eq!(
        home.read(YAML),
        "approvals:\n  mode: 'off'\nplatform_toolsets:\n  line:\n    - file\n    - web\n"
    );
    assert_eq!(
        config(&home, "get platform_toolsets --json").ok(),
        "{\"line\": [\"file\", \"web\"]}\n"
    );
}

#[test]
fn get_says_777_and_commands_run_under_777() {
    let home = Home::new();
    config(&home, "set terminal.timeout 777").ok();
    home.append(ENV, "TERMINAL_TIMEOUT=1\n");
    let get = config(&home, "get terminal.timeout").exits(0);
    assert_eq!(get.stdout, "777\n");
    assert_has(get.stderr, ".env:2: TERMINAL_TIMEOUT = 1 loses to terminal.timeout = 777");
    assert_eq!(home.ctl(["exec", "--", "sleep 1.5; echo $TERMINAL_TIMEOUT"]).ok(), "777\n");
    let explanation = config(&home, "explain terminal.timeout").ok();
    for part in ["config.yaml:2", ".env:2", "config.yaml beats .env", "gets TERMINAL_TIMEOUT=777"] {
        assert_has(&explanation, part);
    }
}

#[test]
fn references_are_filled_in_from_the_callers_environment_and_stay_on_disk() {
    let home = Home::new();
    let set = config(&home, "set model.base_url http://${DEMO_HOST}:8080/v1").ok();
    assert_eq!(
        set,
        format!("✓ Set model.base_url = http://${{DEMO_HOST}}:8080/v1 in {}\n", path(&home, YAML))
    );
    let mut get = home.command("hermesctl");
    get.args(["config", "get", "model.base_url"]).env("DEMO_HOST", "demo.invalid");
    assert_eq!(run(&mut get, b"").ok(), "http://demo.invalid:8080/v1\n");
    let unresolved = config(&home, "get model.base_url").exits(0);
    assert_eq!(unresolved.stdout, "http://${DEMO_HOST}:8080/v1\n");
    assert_eq!(unresolved.stderr.matches("${DEMO_HOST} stays as written").count(), 1);
    assert_eq!(home.read(YAML), "model:\n  base_url: http://${DEMO_HOST}:8080/v1\n");
}

#[test]
fn bare_model_keeps_its_siblings_and_a_key_is_masked_in_every_view() {
    let home = Home::new();
    config(&home, "set model gpt-5.6-sol").ok();
    assert_eq!(home.read(YAML), "model: gpt-5.6-sol\n");
    assert_has(config(&home, "set model.api_key sk-live-demosecret").ok(), "= sk-l...cret in");
    assert_has(
        config(&home, "set model other").ok(),
        "Redirecting bare 'model' to 'model.default' (preserving 2 ",
    );
    assert_eq!(home.read(YAML), "model:\n  default: other\n  api_key: sk-live-demosecret\n");
    for view in [
        "",
        "show --json",
        "get model",
        "get model --json",
        "get model --reveal",
        "explain model.api_key",
    ] {
        let shown = config(&home, view).ok();
        assert!(shown.contains("sk-l...cret") && !shown.contains("demosecret"), "{shown}");
    }
    assert_eq!(config(&home, "get model.api_key").ok(), "sk-live-demosecret\n");
}

#[test]
fn a_managed_key_is_a_wall_even_with_force() {
    let home = Home::new();
    let file = home.write(home.managed_dir().join(YAML), "terminal:\n  timeout: 5\n");
    for (command, verb) in
        [("set --force terminal.timeout 1", "set"), ("unset terminal.timeout", "unset")]
    {
        let refusal = config(&home, command).exits(1);
        assert_has(
            refusal.stderr,
            &format!(
                "Cannot {verb} 'terminal.timeout': it is managed by your administrator ({})",
                file.display()
            ),
        );
        assert_eq!(refusal.stdout, "");
    }
    assert_has(config(&home, "show").ok(), "Managed config keys: terminal.timeout");
}
