//! `config history` and `config undo`.

use crate::home::{ENV, Home, YAML, assert_has};

async fn summary(home: &Home) -> Vec<String> {
    let revisions = home.profile.history().await.unwrap();
    let rows = revisions
        .iter()
        .flat_map(|revision| revision.changes.iter().map(move |change| (revision, change)));
    let value = |value: &Option<String>| value.clone().unwrap_or("-".into());
    rows.map(|(revision, change)| {
        format!(
            "{}/{}: {} {} > {}",
            revision.actor,
            revision.action,
            change.key,
            value(&change.before),
            value(&change.after)
        )
    })
    .collect()
}

#[tokio::test]
async fn commands_and_hand_edits_are_recorded_even_while_no_daemon_ran() {
    let home = Home::with("", "").await;
    home.set("terminal.timeout", "1").await;
    home.write(YAML, "terminal:\n  timeout: 2\n");
    home.profile.refresh().await;
    let home = home.close().file(YAML, "terminal:\n  timeout: 3\n").open().await;
    assert_eq!(
        summary(&home).await,
        [
            "tester/set: terminal.timeout - > 1",
            "/by hand: terminal.timeout 1 > 2",
            "/by hand: terminal.timeout 2 > 3"
        ]
    );
}

#[tokio::test]
async fn undo_walks_back_through_both_files_and_the_mirror() {
    let (yaml, dotenv) = ("# mine\nterminal:\n  timeout: 1 # short\n", "API_SERVER_PORT=1\n");
    let home = Home::with(yaml, dotenv).await;
    home.set("terminal.timeout", "2").await;
    home.set("API_SERVER_PORT", "2").await;
    home.set("A_TOKEN", "made-up-token").await;
    home.set("a.b", "null").await;
    for _ in 0..4 {
        home.profile.undo(None, "tester").await.unwrap();
    }
    assert_eq!([home.read(YAML), home.read(ENV)], [yaml, &format!("{dotenv}TERMINAL_TIMEOUT=1\n")]);
    assert_has(home.profile.undo(None, "tester").await.unwrap_err().to_string(), "no such change");
}

#[tokio::test]
async fn no_secret_is_kept_so_none_can_be_restored() {
    let home = Home::with(
        "model:\n  api_key: made-up-0\n",
        "A_TOKEN=made-up-1\nODD=made-up-2-0123456789\n",
    )
    .await;
    home.set("terminal.docker_env.DB_PASSWORD", "made-up-3").await;
    home.set("custom_providers", "[{name: p, api_key: made-up-4}]").await;
    home.set("A_TOKEN", "made-up-5").await;
    assert_has(
        home.profile.undo(None, "tester").await.unwrap_err().to_string(),
        "A_TOKEN held a secret",
    );
    assert_eq!(summary(&home).await[2], "tester/set: A_TOKEN (hidden) > (hidden)");
    let stored = home.read("config-state/history.json") + &home.read("config-state/mirror.json");
    assert!(stored.contains("A_TOKEN") && !stored.contains("made-up"), "{stored}");
}

#[tokio::test]
async fn an_older_change_is_undone_only_if_its_key_still_stands() {
    let home = Home::with("", "").await;
    for (key, value) in [("a", "1"), ("b", "1"), ("b", "2")] {
        home.set(key, value).await;
    }
    assert_has(
        home.profile.undo(Some(2), "tester").await.unwrap_err().to_string(),
        "b has changed since",
    );
    home.profile.undo(Some(1), "tester").await.unwrap();
    assert_eq!(home.read(YAML), "b: 2\n");
}

#[tokio::test]
async fn a_history_from_a_newer_version_is_left_alone() {
    let home = Home::with("", "").await;
    let newer = r#"{"version": 2, "content": []}"#;
    home.write("config-state/history.json", newer);
    assert_has(home.set("a", "1").await.warnings.concat(), "newer hermesd");
    assert_eq!([home.read("config-state/history.json"), home.get("a")], [newer, "1"]);
}
