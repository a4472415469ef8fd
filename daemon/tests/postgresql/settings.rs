//! Choosing the store, and keeping its URL secret.

use hermes_test_support::{DATABASE_PASSWORD, Database, Home};
use serde_json::json;

use super::is_ready;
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
