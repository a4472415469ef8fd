//! The receipt, wherever a run's end is shown.

use hermes_test_support::Step;
use serde_json::{Value, json};

use super::{FLAGGED, PRICING, server};
use crate::http::client::{assert_has, find};

fn work() -> [Step; 3] {
    let script = "from hermes_tools import terminal\nterminal('true')";
    [
        Step::terminal("false").and_call("terminal", json!({"command": FLAGGED})),
        Step::call("execute_code", json!({"code": script})).and_call("todo", json!({})),
        Step::text("done"),
    ]
}

fn expected(run_id: &str) -> Value {
    json!({
        "run_id": run_id,
        "commands": 3,
        "denied": 1,
        "changed_files": null,
        "branch": null,
        "verify": {"exit_code": 0, "attempts": 1},
        "artifacts": [],
        "cost_usd": 0.06,
    })
}

#[test]
fn every_door_shows_the_same_receipt_also_after_a_restart() {
    let mut server =
        server(work().into_iter().chain(work()), "command_allowlist: [execute_code]\n");
    server.set("model.pricing", PRICING);
    let id = server.start_with(json!({"approvals": "deny", "verify": "true"}));
    let last = find(&server.api.events(&id).frames(), "run.completed")["receipt"].clone();
    assert_has(&last, expected(&id));
    server.restart();
    assert_eq!(server.api.run(&id)["receipt"], last);
    assert_eq!(server.home.ctl(["runs", "show", &id, "--json"]).json()["outcome"]["receipt"], last);
    let shown = server.home.ctl(["runs", "show", &id]).ok();
    for fact in ["$0.06", "3 run, 1 denied", "passed in check 1"] {
        assert!(shown.contains(fact), "{shown}");
    }

    let lines =
        server.home.ctl(["chat", "-q", "go", "--format", "stream-json", "--verify", "true"]).ok();
    let result: Value = lines.lines().last().unwrap().parse().unwrap();
    assert_has(&result["receipt"], expected(result["receipt"]["run_id"].as_str().unwrap()));
}

#[test]
fn a_cost_that_is_partly_unknown_is_null() {
    let todo = || Step::call("todo", json!({}));
    let steps = [todo().cost(0.25), Step::text("a").cost(0.5), todo().cost(0.25), Step::text("b")];
    let server = server(steps, "");
    assert_eq!(server.run_until("completed", json!({}))["receipt"]["cost_usd"], 0.75);
    assert_eq!(
        server.run_until("completed", json!({}))["receipt"].get("cost_usd"),
        Some(&Value::Null)
    );
}

#[test]
fn a_run_that_a_crash_ended_counts_the_command_it_was_in() {
    let mut server = server([Step::terminal("touch began; sleep 600")], "");
    let id = server.start_with(json!({}));
    hermes_test_support::wait_until("the command to start", || server.has_file("began"));
    server.restart();
    assert_eq!(server.api.wait_for_status(&id, "interrupted")["receipt"]["commands"], 1);
}
