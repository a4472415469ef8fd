//! Keys and users on PostgreSQL.

use hermes_test_support::{Database, wait_until};
use serde_json::json;

use super::{assert_broken_off, create_key, ctl, model, open_stream, server};
use crate::http::server::RUNS;
use crate::postgresql::cluster::Cluster;

#[test]
#[ignore = "needs PostgreSQL"]
fn a_change_holds_on_every_replica_when_it_returns() {
    let cluster = Cluster::<2>::start(model(), "");
    let (home, [here, there]) = (&cluster.replicas[0].home, cluster.apis());
    let watcher = there.key(&create_key(home, "watcher --user ann"));
    watcher.get(RUNS).ok();
    let key = create_key(home, "ci --user ann --max-runs 2");
    let (here, there) = (here.key(&key), there.key(&key));
    let (run, kept) = (there.hanging_run("one"), watcher.hanging_run("kept"));
    here.hanging_run("two");
    there.post(RUNS, json!({"input": "hi"})).refused(429, "rate_limit_exceeded");

    let stream = open_stream(&there, &kept);
    ctl(home, "keys revoke ci").ok();
    there.get(RUNS).refused(401, "gateway_auth_failed");
    assert_broken_off(stream);
    assert_eq!(watcher.wait_for_status(&run, "failed")["turn_exit_reason"], "key_revoked");
    assert_eq!(watcher.run(&kept)["status"], "running");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_copy_of_the_store_has_the_keys_and_what_is_kept_for_users() {
    let (server, other) = (server(""), Database::start());
    let (ann, old) = (server.user("ann --rate 2"), server.user("old"));
    ctl(&server.home, "keys revoke old").ok();
    server.home.ctl_with_input(["users", "secret", "set", "ann", "TOKEN"], b"made-up-value").ok();
    ann.tool("memory", json!({"target": "user", "action": "add", "content": "likes tea"}));
    let database = server.home.database();
    let to = if database.is_some() { "sqlite" } else { "postgresql" };
    if database.is_none() {
        server.set("HERMESD_DATABASE_URL", &other.url());
    }
    ctl(&server.home, &format!("store copy --to {to}")).ok();

    wait_until("the store to open", || ann.get(RUNS).status == 200);
    old.get(RUNS).refused(401, "gateway_auth_failed");
    assert_eq!(ctl(&server.home, "users show ann --json").json()["secrets"], json!(["TOKEN"]));
    ann.chat("hi").ok();
    assert!(server.model.last_request().system().contains("likes tea"));
    ann.chat("hi").refused(429, "rate_limit_exceeded");
}
