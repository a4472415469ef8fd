//! `terminal.*` and its `TERMINAL_*` lines.

use hermes_config::keys::terminal::{BACKEND, TIMEOUT};

use crate::home::{Closed, ENV, Home, YAML, assert_has, lines};

#[tokio::test]
async fn set_writes_the_line_in_pythons_form() {
    for (key, value, line) in [
        ("backend", "docker", "TERMINAL_ENV=docker"),
        ("cwd", "/srv/café", "TERMINAL_CWD=\"/srv/café\""),
        ("docker_network", "off", "TERMINAL_DOCKER_NETWORK=False"),
        ("docker_volumes", r#"["/a:/b"]"#, r#"TERMINAL_DOCKER_VOLUMES="[\"/a:/b\"]""#),
        ("docker_env.FOO", "1", r#"TERMINAL_DOCKER_ENV="{\"FOO\": \"1\"}""#),
        ("ssh_host", "${HOST}", "TERMINAL_SSH_HOST='${HOST}'"),
        ("daytona_image", "i", "TERMINAL_DAYTONA_IMAGE=i"),
    ] {
        let home = Home::with("", "").await;
        assert_has(
            lines(&home.set(&format!("terminal.{key}"), value).await.notes),
            "Mirrored to TERMINAL_",
        );
        assert_eq!(home.read(ENV), format!("{line}\n"));
        assert_eq!(home.now().drift(), []);
    }
}

#[tokio::test]
async fn unset_clears_the_lines_of_a_key_or_the_whole_section() {
    let home = Home::with("", "A=1\nTERMINAL_SSH_PORT=2\n").await;
    home.unset("terminal.ssh_port").await;
    home.set("terminal.backend", "docker").await;
    home.set("terminal.docker_env.FOO", "bar").await;
    home.unset("terminal").await;
    assert_eq!([home.read(ENV), home.get("terminal.backend")], ["A=1\n", "local"]);
}

#[tokio::test]
async fn the_twin_of_a_key_that_is_set_is_refused() {
    for (key, value, name, other) in [
        ("timeout", "7", "TERMINAL_TIMEOUT", "1"),
        ("max_foreground_timeout", "7", "TERMINAL_MAX_FOREGROUND_TIMEOUT", "1"),
        ("env_type", "ssh", "TERMINAL_ENV", "local"),
        ("daytona_image", "a", "TERMINAL_DAYTONA_IMAGE", "b"),
    ] {
        let (yaml, dotenv) = (format!("terminal: {{{key}: {value}}}"), format!("{name}={other}"));
        let home = Home::with(&yaml, &dotenv).await;
        assert_has(home.refused(name, other).await, &format!("config set terminal.{key} "));
        assert_eq!(home.get(name), value);
    }
}

#[tokio::test]
async fn a_hand_edit_moves_the_line_and_a_deleted_key_takes_it_away() {
    let home = Home::with("a: 1\n", "# mine\n").await;
    for timeout in [5, 6] {
        home.rename_over(YAML, &format!("terminal:\n  timeout: {timeout}\n"));
        home.until(|now| now.get(&TIMEOUT) == timeout).await;
        assert_eq!(home.read(ENV), format!("# mine\nTERMINAL_TIMEOUT={timeout}\n"));
    }
    home.write(YAML, "a: 1\n");
    home.until(|now| now.get(&TIMEOUT) == 180).await;
    assert_eq!(home.read(ENV), "# mine\n");
}

#[tokio::test]
async fn a_conflicting_line_stays_loses_and_is_drift_at_start_and_after_reloads() {
    let home = Home::with("terminal:\n  backend: local\n", "TERMINAL_ENV=docker\n").await;
    for _ in 0..2 {
        assert_eq!(
            [home.now().get(&BACKEND), home.get("TERMINAL_ENV"), home.read(ENV)],
            ["local", "local", "TERMINAL_ENV=docker\n"]
        );
        assert_has(
            lines(home.now().drift()),
            ".env:1: TERMINAL_ENV = docker loses to terminal.backend = local in ",
        );
        home.set("agent.max_turns", "3").await;
        home.config.reload().await;
    }
    home.set("terminal.backend", "local").await;
    assert_eq!(home.read(ENV), "TERMINAL_ENV=local\n");
}

#[tokio::test]
async fn a_line_whose_key_was_deleted_while_no_daemon_ran_is_ignored() {
    let home = Home::with("", "").await;
    home.set("terminal.timeout", "1").await;
    let home = home.close().file(YAML, "a: 1\n").open().await;
    assert_eq!((home.now().get(&TIMEOUT), home.now().var("TERMINAL_TIMEOUT")), (180, None));
    assert_has(lines(home.now().drift()), "terminal.timeout is gone from config.yaml");
    assert_eq!(home.read(ENV), "TERMINAL_TIMEOUT=1\n");
}

#[tokio::test]
async fn a_line_of_the_users_own_counts_once_the_key_is_gone() {
    let home = Closed::new().open().await;
    home.set("terminal.timeout", "1").await;
    home.unset("terminal.timeout").await;
    let home = home.close().file(ENV, "TERMINAL_TIMEOUT=1\n").open().await;
    assert_eq!(home.now().get(&TIMEOUT), 1);
}
