//! Findings, and what `--fix` does about them.

use crate::home::{ENV, Home, YAML, assert_has, chmod, lines, mode};

#[tokio::test]
async fn repair_mends_drift_duplicates_and_modes_and_changes_no_value() {
    let yaml = "terminal: {timeout: 7, persistent_shell: true}\ndisplay: {compact: true}\nagent: {max_trns: 1}\n";
    let home = Home::with(yaml, "A=1\nTERMINAL_TIMEOUT=1\nA=2\nP=a\nP=${P}b\n").await;
    chmod(&home.path(ENV), 0o644);
    let found = lines(&home.config.diagnose(&home.profile).await.unwrap());
    for finding in [
        ".env:2: TERMINAL_TIMEOUT = 1 loses",
        ".env:3: A is a duplicate of line 1",
        ".env: mode 644",
        "ignores these Python Hermes settings: terminal.persistent_shell, display\n",
        "config.yaml:3: agent.max_trns is not a recognized config key; did you mean agent.max_turns?",
    ] {
        assert_has(&found, finding);
    }
    home.profile.repair("tester").await.unwrap();
    assert_eq!(
        [home.read(YAML), home.read(ENV)],
        [yaml, "TERMINAL_TIMEOUT=7\nA=2\nP=a\nP=${P}b\n"]
    );
    assert_eq!((mode(&home.path(ENV)), home.now().drift()), (0o600, &[][..]));
    assert!(home.profile.repair("tester").await.unwrap().is_empty());
}

#[tokio::test]
async fn a_field_that_a_providers_entry_does_not_have_is_reported() {
    let yaml = "custom_providers:\n- name: lab\n  keyEnv: LAB\n  ssl_verfy: false\n\
                fallback_model:\n- {provider: lab, model: m, extra_body: {seed: 1}}\n";
    let found = Home::with(yaml, "").await.now().check();
    assert_eq!(found.len(), 2, "{found:?}");
    for finding in [
        "config.yaml:4: custom_providers.0.ssl_verfy is not a recognized config key; \
         did you mean custom_providers.0.ssl_verify?",
        "config.yaml:6: fallback_model.0.extra_body is not a recognized config key",
    ] {
        assert_has(lines(&found), finding);
    }
}

#[tokio::test]
async fn two_profiles_on_one_port_clash() {
    let home = Home::with("", "API_SERVER_ENABLED=true\n").await;
    let work = home.config.create_profile("work", None).await.unwrap();
    work.set("API_SERVER_ENABLED", "true", "tester").await.unwrap();
    assert_has(
        lines(&home.config.diagnose(&work).await.unwrap()),
        "work and default both want API port 8642",
    );
    work.set("API_SERVER_PORT", "8643", "tester").await.unwrap();
    assert_eq!(home.config.diagnose(&work).await.unwrap(), []);
}
