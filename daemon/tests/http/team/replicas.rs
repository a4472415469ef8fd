//! Keys on two replicas.

use serde_json::json;

use super::{assert_broken_off, create_key, ctl, model, open_stream};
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
