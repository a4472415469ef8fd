//! The `secrets:` block and systemd's credentials.

use crate::home::{Closed, ENV, Home, YAML, assert_has, chmod, lines};

/// Prints its secrets only for the right project and token, and never sees another key.
const BWS: &str = r#"#!/bin/sh
[ "$* $BWS_ACCESS_TOKEN $OTHER_KEY" = "secret list p1 --output json made-up-token " ] || { echo "denied $BWS_ACCESS_TOKEN" >&2; exit 1; }
echo '[{"id":"1","key":"A","value":"from-bitwarden"},{"key":"B","value":"from-bitwarden"},{"key":"BWS_ACCESS_TOKEN","value":"x"},{"key":"bad name","value":"x"}]'
"#;
const OP: &str = r#"#!/bin/sh
[ "$* $OP_SERVICE_ACCOUNT_TOKEN" = "read --account me -- op://v/i/f made-up-op" ] || exit 1
echo from-onepassword
"#;

fn with_programs(yaml: &str, dotenv: &str) -> Closed {
    let closed = Closed::new()
        .file(YAML, yaml)
        .file(ENV, dotenv)
        .file("../tools/bws", BWS)
        .file("../tools/op", OP);
    ["../tools/bws", "../tools/op"].iter().for_each(|name| chmod(&closed.path(name), 0o755));
    let path = format!("{}:/usr/bin:/bin", closed.path("../tools").display());
    closed.env("PATH", &path)
}

fn command(script: &str) -> String {
    format!(
        "secrets:\n  command:\n    enabled: true\n    helper_timeout_seconds: 30\n    command: {script}\n"
    )
}

#[tokio::test]
async fn a_command_fills_gaps_and_overrides_only_when_told() {
    let yaml =
        command(r#"printf 'A=from-command\nB=from-command\nBLANK=\n'"#) + "x: {y: '${env:B}'}\n";
    let home = Home::with(&yaml, "A=from-file\n").await;
    home.until(|now| now.var("B").is_some()).await;
    assert_eq!([home.get("A"), home.get("x.y")], ["from-file", "from-command"]);
    assert!(home.now().masker().knows("from-command") && home.now().var("BLANK").is_none());
    assert_eq!(home.now().explain("B", |_| None).unwrap().layers[0].layer, "secrets.command");
    assert_has(lines(&home.set("B", "mine").await.lines), ".env");
    home.set("secrets.command.override_existing", "true").await;
    home.until(|now| now.var("A") == Some("from-command")).await;
    home.set("secrets.command.enabled", "false").await;
    home.until(|now| now.var("A") == Some("from-file")).await;
}

#[tokio::test]
async fn mapped_sources_come_first_and_none_replaces_a_token() {
    let yaml = "secrets:\n  preserve_existing: [B]\n  bitwarden: {enabled: true, project_id: p1}\n  onepassword: {enabled: true, account: me, env: {A: 'op://v/i/f'}}\n";
    let closed =
        with_programs(yaml, "A=file\nB=file\nBWS_ACCESS_TOKEN=made-up-token\nOTHER_KEY=k\n");
    let home = closed.file(".op.env", "OP_SERVICE_ACCOUNT_TOKEN=made-up-op\n").open().await;
    home.until(|now| now.var("A") != Some("file")).await;
    assert_eq!(
        ["A", "B", "BWS_ACCESS_TOKEN"].map(|name| home.get(name)),
        ["from-onepassword", "file", "made-up-token"]
    );
    assert_eq!(home.now().problem(), None);
    assert_has(lines(&home.now().check()), "'A' is skipped: secrets.onepassword supplied it first");
}

#[tokio::test]
async fn a_failing_source_is_reported_keeps_its_values_and_stops_nothing() {
    let home = with_programs(
        "secrets: {bitwarden: {enabled: true, project_id: p1}}\n",
        "BWS_ACCESS_TOKEN=made-up-token\n",
    )
    .open()
    .await;
    home.until(|now| now.var("A").is_some()).await;
    home.set("BWS_ACCESS_TOKEN", "made-up-wrong").await;
    home.until(|now| now.problem().is_some()).await;
    let problem = home.now().problem().unwrap().to_string();
    assert!(
        problem.starts_with("secrets.bitwarden failed")
            && problem.contains("denied")
            && !problem.contains("made-up-wrong"),
        "{problem}"
    );
    assert_eq!((home.now().var("A"), home.now().refuses_runs()), (Some("from-bitwarden"), None));
}

#[tokio::test]
async fn a_command_that_hangs_floods_or_fails_is_ended_and_named() {
    for (yaml, cause) in [
        (command("sleep 600").replace(": 30", ": 0.2"), "did not finish in 0.2 s"),
        (command("yes A=1"), "1 MiB"),
        (command("echo A=1; exit 3"), "exit status: 3"),
    ] {
        let home = Home::with(&yaml, "").await;
        home.until(|now| now.problem().is_some()).await;
        assert_has(&home.now().problem().unwrap().message, cause);
        assert_eq!(home.now().var("A"), None);
    }
}

#[tokio::test]
async fn a_reload_asks_again_and_a_profile_takes_its_own_alias() {
    let closed = Closed::new()
        .file("profiles/work/config.yaml", command("cat vault"))
        .file("active_profile", "work\n");
    let home =
        closed.file("profiles/work/vault", "A_TOKEN=shared\nA_TOKEN_WORK=one\n").open().await;
    home.until(|now| now.var("A_TOKEN") == Some("one")).await;
    home.write("profiles/work/vault", "A_TOKEN_WORK=two\n");
    home.config.reload().await;
    home.until(|now| now.var("A_TOKEN") == Some("two")).await;
}

#[tokio::test]
async fn systemd_credentials_are_secret_variables() {
    let closed = Closed::new()
        .file("../credentials/ODD", "made-up-credential\n")
        .file("../credentials/not-a-name", "x");
    let directory = closed.path("../credentials").display().to_string();
    let home = closed.env("CREDENTIALS_DIRECTORY", &directory).open().await;
    assert_eq!(home.get("ODD"), "made-up-credential");
    assert!(home.now().masker().knows("made-up-credential"));
    assert_has(lines(&home.now().check()), "not-a-name: this credential is skipped");
}

#[tokio::test]
async fn an_empty_line_is_a_gap_unless_its_name_is_preserved() {
    let yaml = command(r"printf 'A=fetched\nB=fetched\n'") + "  preserve_existing: [B]\n";
    let home = Home::with(&yaml, "A=\nB=\n").await;
    home.until(|now| now.var("A") == Some("fetched")).await;
    assert_eq!(home.now().var("B"), Some(""));
    assert!(home.now().read("A", false).unwrap().warnings.is_empty());
}

#[tokio::test]
async fn a_clone_does_not_fetch_its_parents_api_key() {
    let yaml = command(r"printf 'A=1\nAPI_SERVER_KEY=made-up-fetched-key\n'")
        + "    override_existing: true\n";
    let home = Home::with(&yaml, "").await;
    home.until(|now| now.api_key().is_ok()).await;
    let clone = home.config.create_profile("work", Some(&home.profile)).await.unwrap();
    clone.subscribe().wait_for(|now| now.var("A").is_some()).await.unwrap();
    assert!(clone.snapshot().api_key().is_err());
    assert!(!clone.snapshot().get(&hermes_config::keys::api::ENABLED));
    clone.set("API_SERVER_KEY", "made-up-key-of-its-own", "tester").await.unwrap();
    assert_eq!(clone.snapshot().api_key().unwrap().expose(), "made-up-key-of-its-own");
}
