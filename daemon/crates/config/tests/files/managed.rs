//! The administrator's directory.

use hermes_config::SetOptions;
use hermes_config::keys::{api, terminal};

use crate::home::{Closed, ENV, Home, MANAGED_ENV, MANAGED_YAML, YAML, assert_has};

async fn pinned() -> Home {
    Closed::new()
        .file(MANAGED_YAML, "terminal:\n  timeout: 5\n  docker_env: {A: theirs}\nmodel: theirs\napi_server: {port: 1}\n")
        .file(MANAGED_ENV, "export B_TOKEN=theirs\nTERMINAL_ENV=docker\n")
        .file(YAML, "terminal:\n  timeout: 9\n  backend: local\n  cwd: /mine\n")
        .file(ENV, "B_TOKEN=mine\nAPI_SERVER_PORT=2\n")
        .open()
        .await
}

#[tokio::test]
async fn managed_values_beat_every_layer_and_siblings_stay_the_users() {
    let home = pinned().await;
    home.set("terminal.docker_env.B", "mine").await;
    home.set("model.provider", "custom").await;
    let keys = [
        "terminal.timeout",
        "terminal.backend",
        "TERMINAL_ENV",
        "terminal.cwd",
        "B_TOKEN",
        "terminal.docker_env",
        "model.default",
        "model.provider",
    ];
    assert_eq!(
        keys.map(|key| home.get(key)),
        ["5", "docker", "docker", "/mine", "theirs", "B: mine\nA: theirs", "theirs", "custom"]
    );
    assert_eq!(home.now().get(&api::PORT), 1);
    assert_eq!(home.now().overview(false).unwrap().managed_variables, ["B_TOKEN", "TERMINAL_ENV"]);
}

#[tokio::test]
async fn no_spelling_of_set_or_unset_gets_past_the_wall() {
    let home = pinned().await;
    let force = SetOptions { force: true, ..SetOptions::default() };
    let keys = "terminal.timeout TERMINAL_TIMEOUT terminal terminal.backend terminal.docker_env.A model model.default \
        B_TOKEN b_token API_SERVER_PORT gateway.api_server.port";
    for key in keys.split(' ') {
        for refusal in [
            home.profile.set_with(key, "3", force, "tester").await,
            home.profile.unset(key, "tester").await,
        ] {
            let refusal = refusal.expect_err(key).to_string();
            assert!(
                refusal.contains("managed by your administrator (")
                    && refusal.contains("/managed/"),
                "{refusal}"
            );
        }
    }
}

#[tokio::test]
async fn the_scope_is_watched_from_before_it_exists_and_fails_closed() {
    let home = Home::with("", "").await;
    home.write(MANAGED_YAML, "terminal: {timeout: 5}\n");
    home.until(|now| now.get(&terminal::TIMEOUT) == 5).await;
    home.write(MANAGED_YAML, "terminal: {timeout: [\n");
    home.until(|now| now.refuses_runs().is_some()).await;
    assert_eq!(home.now().get(&terminal::TIMEOUT), 5);
    for key in ["terminal.timeout", "agent.max_turns", "A_TOKEN"] {
        assert_has(home.refused(key, "1").await, "administrator's file is broken");
    }
}

#[tokio::test]
async fn a_packaged_install_refuses_changes() {
    let home = Closed::new().env("HERMES_MANAGED", "true").open().await;
    assert_has(home.refused("a", "1").await, "HERMES_MANAGED");
}
