//! `runs`.

use hermes_test_support::{Gate, Home, Step, Terminal};
use serde_json::json;

use super::common::*;

fn start(home: &Home, arguments: &[&str]) -> String {
    home.ctl(["runs", "start", "--in", "."].iter().chain(arguments)).ok().trim_end().to_owned()
}

#[test]
fn a_started_run_outlives_its_caller_and_can_be_followed() {
    let gate = Gate::new();
    let (home, model) =
        with_model([Step::terminal("echo hi").after(&gate), Step::text("All done.")]);
    let id = start(&home, &["Do it"]);
    model.wait_for_requests(1);
    assert_has(&home.ctl(["runs", "wait", &id, "--timeout", "0.1"]).exits(124).stderr, "goes on");

    let watcher = Background::start(&home, &["runs", "watch", &id[4..12]]);
    gate.open();
    assert_eq!(home.ctl(["runs", "wait", &id[..12]]).ok(), "All done.\n");
    assert_eq!(watcher.finish(), (Some(0), "All done.\n".to_owned()));

    let events = json_lines(&home.ctl(["runs", "watch", &id, "--json"]).ok());
    let types: Vec<_> = events.iter().map(|event| event["type"].as_str().unwrap()).collect();
    assert_eq!(types, ["tool_started", "tool_finished", "text", "finished"]);

    let shown = home.ctl(["runs", "show", &id]).ok();
    for line in
        ["Status      completed", "Prompt      Do it", "Tokens      20 in, 10 out", "\nAll done.\n"]
    {
        assert_has(&shown, line);
    }
}

#[test]
fn wait_exits_by_outcome() {
    let (home, _model) = with_model([Step::error(401, "bad key"), Step::hang()]);
    assert_has(&home.ctl(["runs", "wait", &start(&home, &["Fail"])]).exits(1).stderr, "bad key");
    home.ctl(["runs", "wait", &start(&home, &["--command", "exit 9"])]).exits(9);
    let id = start(&home, &["Hang"]);
    home.ctl(["runs", "stop", &id]).ok();
    home.ctl(["runs", "wait", &id]).exits(130);
}

#[test]
fn stop_returns_once_the_processes_are_gone() {
    let (home, sleepers) = (Home::new(), [Sleeper::new(), Sleeper::new()]);
    let ids = sleepers.each_ref().map(|sleeper| start(&home, &["--command", &sleeper.command()]));
    sleepers.iter().for_each(Sleeper::wait_until_running);
    home.ctl(["runs", "stop", "run_"]).exits(1);
    assert_has(&home.ctl(["runs", "stop", "run_zzz"]).exits(1).stderr, "runs list");
    assert!(sleepers.iter().all(Sleeper::is_running));

    let stopped = home.ctl(["runs", "stop", "--all"]).ok();
    assert!(!sleepers.iter().any(Sleeper::is_running));
    ids.iter().for_each(|id| assert_has(&stopped, &format!("✓ Stopped {id}")));
    assert_eq!(home.ctl(["runs", "list", "--live", "--json"]).json(), json!([]));
    assert_eq!(home.ctl(["runs", "stop", "--all"]).ok(), "No run is live.\n");
}

#[test]
fn steering_reaches_the_model_and_is_refused_afterwards() {
    let gate = Gate::new();
    let (home, model) = with_model([Step::terminal("true").after(&gate), Step::text("ok")]);
    let id = start(&home, &["Go"]);
    model.wait_for_requests(1);
    home.ctl(["runs", "steer", &id, "use", "tabs"]).ok();
    gate.open();
    home.ctl(["runs", "wait", &id]).ok();
    assert!(model.last_request().contains("use tabs"));
    home.ctl(["runs", "steer", &id, "late"]).exits(1);
}

#[test]
fn a_flagged_command_waits_for_approve_or_deny() {
    let (home, model) = with_model([]);
    let is_whole = with_victim(&home);
    for (verb, survives) in [("deny", true), ("approve", false)] {
        model.push([Step::terminal(FLAGGED), Step::text("done")]);
        let id = start(&home, &["Clean up"]);
        assert_eq!(wait_for_status(&home, "waiting_for_approval")["approval"]["command"], FLAGGED);
        assert_has(&home.ctl(["runs", "show", &id]).ok(), FLAGGED);
        assert_has(&home.ctl(["runs", verb, &id]).ok(), FLAGGED);
        home.ctl(["runs", "wait", &id]).ok();
        assert_eq!(is_whole(), survives);
        assert_has(&home.ctl(["runs", verb, &id]).exits(1).stderr, "not waiting for approval");
    }
}

#[test]
fn the_list_is_aligned_newest_first_and_plain_in_a_pipe() {
    let home = Home::new();
    home.ctl(["exec", "true"]).ok();
    home.ctl(["exec", "echo '\x1b[31m'\necho two"]).ok();
    let table = home.ctl(["runs", "list"]).ok();
    let lines: Vec<_> = table.lines().collect();
    let input = lines[0].find("INPUT").unwrap();
    assert_eq!([&lines[1][input..], &lines[2][input..]], ["$ echo '␛[31m' echo two", "$ true"]);
}

#[test]
fn wait_points_out_a_run_that_is_waiting_for_approval() {
    let (home, _model) = with_model([Step::terminal(FLAGGED), Step::text("Left it.")]);
    let id = start(&home, &["Clean up"]);
    let mut waiting = Terminal::start(&home, &["runs", "wait", &id]);
    waiting.expect("waiting for approval");
    home.ctl(["runs", "deny", &id]).ok();
    assert_eq!(waiting.expect("Left it.").exit_code(), Some(0));
}
