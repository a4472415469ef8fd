//! However a run ends, its receipt is right and it can be undone.

use hermes_test_support::{Step, wait_until};
use serde_json::{Value, json};

use super::{Rig, changed};

fn begin(rig: &Rig, steps: impl IntoIterator<Item = Step>, on_restart: &str) -> String {
    rig.sh("echo 1 > a");
    rig.model.push(steps);
    rig.start("go", json!({"checkpoint": true, "artifacts": ["a"], "on_restart": on_restart}))
}

#[track_caller]
fn assert_recorded(rig: &Rig, id: &str, status: &str, expected: &[&str]) {
    let run: Value = rig.api.wait_for_status(id, status);
    assert_eq!(changed(&run), expected, "{run}");
    assert_eq!(rig.get(&run, "artifacts/a").text(), "2\n");
    rig.undo(&run, false).ok();
    assert_eq!(rig.sh("grep -H . *"), "a:1");
}

#[test]
fn a_run_that_fails() {
    let rig = Rig::new();
    let id = begin(&rig, [Step::terminal("echo 2 > a"), Step::error(400, "no")], "interrupt");
    assert_recorded(&rig, &id, "failed", &["modified a"]);
}

#[test]
fn a_run_that_is_stopped_while_it_writes() {
    let rig = Rig::new();
    let busy = "echo 2 > a; (while :; do echo more >> log; sleep 0.01; done) & sleep 600";
    let id = begin(&rig, [Step::terminal(busy)], "interrupt");
    wait_until("the log", || rig.project.join("log").exists());
    rig.api.control(&id, "stop", json!({})).ok();
    assert_recorded(&rig, &id, "cancelled", &["modified a", "added log"]);
}

#[test]
fn a_run_that_a_crash_or_a_shutdown_ends() {
    for is_crash in [true, false] {
        let mut rig = Rig::new();
        rig.set("agent.restart_drain_timeout", "0");
        let id = begin(&rig, [Step::terminal("echo 2 > a"), Step::hang()], "interrupt");
        rig.model.wait_for_requests(2);
        if is_crash {
            rig.server.daemon.kill();
        } else {
            rig.server.daemon.stop();
        }
        rig.server.daemon = rig.home.start();
        assert_recorded(&rig, &id, "interrupted", &["modified a"]);
    }
}

#[test]
fn a_run_that_is_resumed_keeps_its_first_checkpoint() {
    let mut rig = Rig::new();
    let steps = [Step::terminal("echo 2 > a"), Step::hang(), Step::terminal("echo b > b")];
    let id = begin(&rig, steps, "resume");
    rig.model.wait_for_requests(2);
    rig.server.restart();
    assert_recorded(&rig, &id, "completed", &["modified a", "added b"]);
}

#[test]
fn a_run_that_waits_for_an_approval_over_a_restart() {
    for (action, status, expected) in [
        ("approval", "completed", &["modified a", "added flagged"][..]),
        ("stop", "cancelled", &["modified a"]),
    ] {
        let mut rig = Rig::with("");
        let steps = ["echo 2 > a", "dd if=/dev/null of=flagged"].map(Step::terminal);
        let id = begin(&rig, steps, "resume");
        rig.api.wait_for_status(&id, "waiting_for_approval");
        rig.server.restart();
        rig.api.wait_for_status(&id, "waiting_for_approval");
        rig.api.control(&id, action, json!({"choice": "once"})).ok();
        assert_recorded(&rig, &id, status, expected);
    }
}

#[test]
fn an_edit_while_the_first_change_awaits_approval_is_not_the_runs() {
    let rig = Rig::with("");
    let id = rig.start("$ dd if=/dev/null of=flagged", json!({"checkpoint": true}));
    rig.api.wait_for_status(&id, "waiting_for_approval");
    rig.sh("touch mine");
    rig.api.control(&id, "approval", json!({"choice": "once"})).ok();
    assert_eq!(changed(&rig.api.wait_for_status(&id, "completed")), ["added flagged"]);
}
