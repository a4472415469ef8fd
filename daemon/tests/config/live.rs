//! Settings that change under a running daemon.

use std::net::TcpListener;

use hermes_test_support::{API_KEY, Home, Signal, free_port, http_client, wait_until};

use super::{ENV, YAML, assert_has, config};

/// The status of a request that needs the key, or nothing if the port is closed.
fn status(port: u16, key: &str) -> Option<u16> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let request = http_client().get(format!("http://127.0.0.1:{port}/v1/models")).bearer_auth(key);
    runtime.block_on(async { request.send().await }).ok().map(|response| response.status().as_u16())
}

#[test]
fn the_listener_follows_its_port_and_key_and_waits_for_a_taken_port() {
    let home = Home::new();
    let _daemon = home.start();
    let (first, second) = (free_port(), free_port());
    config(&home, &format!("set API_SERVER_PORT {first}")).ok();
    config(&home, &format!("set API_SERVER_KEY {API_KEY}")).ok();
    wait_until("the listener", || status(first, API_KEY) == Some(200));

    let rotated = "made-up-rotated-api-key";
    config(&home, &format!("set API_SERVER_KEY {rotated}")).ok();
    wait_until("the new key", || status(first, rotated) == Some(200));
    assert_eq!(status(first, API_KEY), Some(401));

    let squatter = TcpListener::bind(("127.0.0.1", second)).unwrap();
    config(&home, &format!("set API_SERVER_PORT {second}")).ok();
    wait_until("the report", || home.ctl(["doctor"]).stdout.contains("the API server"));
    assert_has(home.ctl(["status"]).stdout, "degraded");
    drop(squatter);
    wait_until("the new port", || status(second, rotated) == Some(200));
    assert_eq!(status(first, rotated), None);
}

#[test]
fn a_run_outlasts_a_reload_onto_a_broken_file() {
    let home = Home::new();
    home.write(YAML, "terminal:\n  timeout: 70\n");
    let daemon = home.start();
    let go = home.project().join("go");
    let run = home
        .ctl([
            "runs",
            "start",
            "--command",
            &format!("until [ -e {} ]; do sleep 0.05; done", go.display()),
        ])
        .ok();
    home.write(YAML, "terminal:\n  timeout: [1\n");
    daemon.signal(Signal::SIGHUP);
    daemon.wait_for_log("invalid YAML");
    let get = config(&home, "get terminal.timeout").exits(0);
    assert_eq!(get.stdout, "70\n");
    assert_has(get.stderr, "the last good version is in force");
    assert_has(home.ctl(["status"]).stdout, "invalid YAML");
    home.write(go, "");
    home.ctl(["runs", "wait", run.trim()]).ok();
}

#[test]
fn a_daemon_that_starts_on_a_broken_file_refuses_runs_until_it_is_mended() {
    let home = Home::new();
    home.write(YAML, "a: 1\nb: [\n");
    let _daemon = home.start();
    assert_has(home.ctl(["exec", "--", "true"]).exits(125).stderr, "config.yaml:");
    config(&home, "get terminal.timeout").exits(1);
    home.write(YAML, "a: 1\n");
    wait_until("runs", || home.ctl(["exec", "--", "true"]).code == Some(0));
}

#[test]
fn secret_sources_and_credentials_reach_a_command_only_when_granted() {
    let home = Home::new();
    let credentials = home.user_dir().join("credentials");
    home.write(credentials.join("FROM_SYSTEMD"), "made-up-credential\n");
    let home = home.env("CREDENTIALS_DIRECTORY", credentials);
    home.write(YAML, "secrets:\n  command: {enabled: true, helper_timeout_seconds: 30, command: echo FROM_HELPER=made-up-helper}\n  bitwarden: {enabled: true}\n");
    let daemon = home.start();
    daemon.wait_for_log("secrets.bitwarden failed: set BWS_ACCESS_TOKEN");
    let lengths = || home.ctl(["exec", "--", "echo ${#FROM_HELPER} ${#FROM_SYSTEMD}"]).ok();
    assert_eq!(lengths(), "0 0\n");
    config(&home, "set terminal.env_passthrough [FROM_HELPER,FROM_SYSTEMD]").ok();
    assert_eq!(lengths(), "14 18\n");
    assert!(!(daemon.log() + &home.read(ENV) + &home.ctl(["env"]).ok()).contains("made-up-"));
}
