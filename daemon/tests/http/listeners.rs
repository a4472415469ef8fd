//! Listeners follow the settings live, and profiles are walled off from each other.

use std::net::TcpListener;

use hermes_test_support::{API_KEY, Gate, Home, Step, free_port, wait_until};
use serde_json::json;

use super::client::{Client, joined};
use super::server::{RESPONSES, RUNS, SESSIONS, Server, id_of};

const WORK_KEY: &str = "another-made-up-key-for-work";

fn client_for(port: u16) -> Client {
    Client::new(&format!("http://127.0.0.1:{port}"))
}

fn is_degraded(home: &Home) -> bool {
    home.ctl(["status"]).stdout.contains("degraded")
}

/// Adds the profile `work`, with its own key.
fn add_work_profile(server: &Server, port: u16) {
    server.home.ctl(["profile", "create", "work"]).ok();
    server.home.write("profiles/work/config.yaml", server.model.config());
    server.home.ctl(["-p", "work", "config", "set", "API_SERVER_PORT", &port.to_string()]).ok();
    server.home.ctl(["-p", "work", "config", "set", "API_SERVER_KEY", WORK_KEY]).ok();
}

fn port_of(client: &Client) -> u16 {
    client.url().rsplit(':').next().unwrap().parse().unwrap()
}

#[test]
fn there_is_no_listener_without_a_strong_key() {
    let home = Home::new();
    let port = free_port();
    let api = client_for(port);
    for key in ["", "fifteen-letters", "Your_API_Key_Here"] {
        home.write(
            ".env",
            format!("API_SERVER_ENABLED=true\nAPI_SERVER_PORT={port}\nAPI_SERVER_KEY={key}\n"),
        );
        let daemon = home.start();
        assert!(!api.is_listening(), "{key}");
        assert!(daemon.log().contains("API_SERVER_KEY") && is_degraded(&home), "{key}");
    }

    let daemon = home.start();
    home.ctl(["config", "set", "API_SERVER_KEY", API_KEY]).ok();
    daemon.wait_for_log(&format!("API server listening on http://127.0.0.1:{port}"));
    api.get("/v1/models").ok();
    home.ctl(["config", "unset", "API_SERVER_KEY"]).ok();
    wait_until("the listener to close", || !api.is_listening());
}

#[test]
fn the_port_in_dotenv_beats_the_one_in_yaml() {
    let losing = free_port();
    let server = Server::echoing(&format!(
        "gateway:\n  platforms:\n    api_server:\n      port: {losing}\n"
    ));
    server.api.get("/health").ok();
    assert!(!client_for(losing).is_listening());
}

#[test]
fn a_new_key_and_port_apply_without_cutting_a_stream() {
    let gate = Gate::new();
    let server = Server::start([Step::text("before, ").and_wait(&gate).and_text("after")]);
    let stream = server.api.chat_stream("hi");

    server.set("API_SERVER_KEY", WORK_KEY);
    server.api.get("/v1/models").refused(401, "gateway_auth_failed");
    server.api.key(WORK_KEY).get("/v1/models").ok();

    let port = free_port();
    server.set("API_SERVER_PORT", &port.to_string());
    wait_until("the listener to move", || {
        client_for(port).is_listening() && !server.api.is_listening()
    });
    client_for(port).key(WORK_KEY).get("/v1/models").ok();

    gate.open();
    assert_eq!(joined(&stream.frames(), "", "/choices/0/delta/content"), "before, after");
}

#[test]
fn a_taken_port_is_reported_and_retried() {
    let home = Home::new();
    let api = Client::new(&home.enable_api());
    let squatter = TcpListener::bind(("127.0.0.1", port_of(&api))).unwrap();
    let daemon = home.start();
    let status = home.ctl(["status"]).stdout;
    assert!(status.contains("degraded") && status.contains("is in use"), "{status}");

    drop(squatter);
    daemon.wait_for_log("API server listening on");
    api.get("/health").ok();
    assert!(!home.ctl(["status"]).stdout.contains("is in use"));
    assert_eq!(daemon.log().matches("is in use").count(), 1);
}

#[test]
fn a_profile_has_its_own_port_and_key() {
    let server = Server::echoing("");
    add_work_profile(&server, port_of(&server.api));
    server.daemon.wait_for_log("taken by profile default");
    server.api.under("/p/default").get("/v1/models").ok();
    assert_eq!(server.api.under("/p/work").key(WORK_KEY).get("/v1/models").status, 404);

    let port = free_port();
    server.home.ctl(["-p", "work", "config", "set", "API_SERVER_PORT", &port.to_string()]).ok();
    let work = client_for(port).key(WORK_KEY);
    wait_until("the profile's listener", || work.is_listening());
    assert_eq!(work.under("/p/work").get("/v1/models").ok()["data"][0]["id"], "work");
    assert_eq!(work.key(API_KEY).get("/v1/models").status, 401);
    assert_eq!(work.key(API_KEY).under("/p/default").get("/v1/models").status, 404);
    assert_walled_off(&server.api, &work);
}

#[test]
fn profiles_share_a_port_under_prefixes() {
    let server = Server::echoing("gateway:\n  multiplex_profiles: true\n");
    add_work_profile(&server, port_of(&server.api));
    let work = server.api.under("/p/work").key(WORK_KEY);
    server.daemon.wait_for_log(&format!("API server listening on {}", work.url()));
    assert_eq!(work.key(API_KEY).get("/v1/models").status, 401);
    assert_eq!(server.api.key(WORK_KEY).get("/v1/models").status, 401);
    assert_walled_off(&server.api, &work);

    server.home.ctl(["profile", "create", "keyless"]).ok();
    for key in [API_KEY, WORK_KEY, ""] {
        assert_eq!(server.api.under("/p/keyless").key(key).get("/v1/models").status, 401);
    }
    for prefix in ["/p/nobody", "/p/..", "/p/"] {
        assert_eq!(server.api.under(prefix).get("/health").status, 404);
    }
}

#[test]
fn a_key_in_the_daemon_s_environment_opens_only_the_default_profile() {
    let port = free_port();
    let home = Home::new().env("API_SERVER_KEY", API_KEY).env("API_SERVER_PORT", port.to_string());
    home.write("config.yaml", "gateway:\n  multiplex_profiles: true\n");
    home.write("profiles/work/.env", "API_SERVER_ENABLED=true\n");
    let _daemon = home.start();
    client_for(port).get("/v1/models").ok();
    client_for(port).under("/p/work").get("/v1/models").refused(401, "gateway_auth_failed");
}

fn assert_walled_off(one: &Client, other: &Client) {
    let run = one.with("Idempotency-Key", "same").start_run("mine");
    let session = id_of(&one.wait_for_status(&run, "completed"), "session_id");
    let response = id_of(&one.post(RESPONSES, json!({"input": "mine"})).ok(), "id");

    other.get(&format!("{RUNS}/{run}")).refused(404, "run_not_found");
    other.events(&run).refused(404, "run_not_found");
    other.control(&run, "stop", json!({})).refused(404, "run_not_found");
    other.get(&format!("{SESSIONS}/{session}")).refused(404, "session_not_found");
    assert_eq!(other.get(&format!("{RESPONSES}/{response}")).status, 404);
    assert_eq!(other.get(SESSIONS).ok()["data"], json!([]));
    let counts_a_run = |client: &Client| {
        client
            .get("/metrics")
            .text()
            .lines()
            .any(|line| line.contains("\"completed\"") && !line.ends_with(" 0"))
    };
    assert!(counts_a_run(one) && !counts_a_run(other));
    assert_ne!(other.with("Idempotency-Key", "same").start_run("theirs"), run);
}
