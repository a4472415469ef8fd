//! Choosing the store, and keeping its URL secret.

use hermes_test_support::{DATABASE_PASSWORD, Database, Home, wait_until};
use serde_json::json;

use super::{daemon_on, is_ready};
use crate::http::server::{RUNS, Server};

#[test]
#[ignore = "needs PostgreSQL"]
fn the_url_is_never_shown_or_granted_and_each_profile_has_its_own_sessions() {
    let (database, home) = (Database::start(), Home::new());
    home.ctl(["config", "set", "HERMESD_DATABASE_URL", &database.url()]).ok();
    home.append("config.yaml", "terminal:\n  env_passthrough: [HERMESD_DATABASE_URL]\n");
    let script = format!("echo [${{HERMESD_DATABASE_URL+given}}]; echo {DATABASE_PASSWORD}");
    assert_eq!(home.ctl(["exec", "--", "sh", "-c", &script]).ok(), "[]\n[hermesd:masked]\n");
    for command in [
        "config show",
        "config get database",
        "config explain database.url",
        "env",
        "status",
        "doctor",
    ] {
        let ran = home.ctl(command.split(' '));
        assert!(!format!("{ran:?}").contains(DATABASE_PASSWORD), "{ran:?}");
    }

    home.ctl(["profile", "create", "work"]).ok();
    home.ctl(["-p", "work", "config", "set", "database.url", &database.url()]).ok();
    home.ctl(["-p", "work", "exec", "true"]).ok();
    let counts = "SELECT count(*) FROM hermesd.runs; SELECT count(*) FROM hermesd_work.runs";
    assert_eq!(database.sql(counts), "1\n1");
    assert!(!home.path().join("hermesd.db").exists());
    let left_out = home.ctl(["backup", "--json"]).json()["left_out"].to_string();
    assert!(left_out.contains("PostgreSQL database of the profile work"), "{left_out}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn no_run_goes_to_a_store_that_the_settings_no_longer_choose() {
    let (database, mut server) = (Database::start(), Server::echoing(""));
    server.api.chat("in SQLite").ok();
    server.set("database.url", &database.url());
    let refusal = server.api.post(RUNS, json!({"input": "where?"})).expect(503).to_string();
    assert!(refusal.contains("restart hermesd") && !is_ready(&server.api), "{refusal}");
    server.restart();
    server.api.chat("in PostgreSQL").ok();
    assert_eq!(database.sql("SELECT preview FROM hermesd.sessions"), "in PostgreSQL");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_second_daemon_is_refused_until_the_first_has_stopped() {
    let database = Database::start();
    let mut first = daemon_on(&database.url(), "");
    let id = first.api.start_run("hello");
    first.api.wait_for_status(&id, "completed");
    let second = daemon_on(&database.url(), "");
    let refusal = second.api.post(RUNS, json!({"input": "too"})).expect(503).to_string();
    assert!(refusal.contains("another hermesd"), "{refusal}");
    first.daemon.stop();
    wait_until("the second daemon to be ready", || is_ready(&second.api));
    assert_eq!(second.api.run(&id)["output"], "re: hello");
}
