//! `sessions`.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use hermes_test_support::{Home, Step};
use serde_json::{Value, json};

use super::common::*;

fn chat(home: &Home, prompt: &str) -> String {
    session_id(&home.ctl(["chat", "-Q", "-q", prompt]).exits(0).stderr).to_owned()
}

fn ids(home: &Home) -> Vec<Value> {
    let listed = home.ctl(["sessions", "list", "--json"]).json();
    listed.as_array().unwrap().iter().map(|session| session["id"].clone()).collect()
}

#[test]
fn a_transcript_is_listed_shown_and_exported() {
    let (home, _model) =
        with_model([Step::terminal("echo hi"), Step::text("It said hi."), Step::text("ok")]);
    let (first, second) = (chat(&home, "Say hi"), chat(&home, "Other"));
    assert_eq!(ids(&home), [json!(second), json!(first)]);
    assert_has(&home.ctl(["sessions", "list"]).ok(), "Say hi");

    let shown = home.ctl(["sessions", "show", &first[..first.len() - 1]]).ok();
    for part in
        ["user\nSay hi\n", "→ terminal {\"command\":\"echo hi\"}", "assistant\nIt said hi.\n"]
    {
        assert_has(&shown, part);
    }

    home.ctl(["sessions", "export", "-o", "all.jsonl"]).ok();
    let file = home.project().join("all.jsonl");
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    let exported = json_lines(&home.read(&file));
    let roles: Vec<_> =
        exported[1]["messages"].as_array().unwrap().iter().map(|m| &m["role"]).collect();
    assert_eq!(roles, ["user", "assistant", "tool", "assistant"]);
    assert_eq!(json_lines(&home.ctl(["sessions", "export", &first]).ok()), exported[1..]);
    assert_has(&home.ctl(["sessions", "export", "-o", "all.jsonl"]).exits(1).stderr, "--force");
}

#[test]
fn deleting_needs_consent_and_pruning_spares_a_session_at_work() {
    let (home, model) = with_model([Step::text("a"), Step::text("b"), Step::hang()]);
    let (first, _second) = (chat(&home, "One"), chat(&home, "Two"));
    let busy = home.ctl(["runs", "start", "Three", "--json"]).json()["session_id"].clone();
    model.wait_for_requests(3);

    assert_has(&home.ctl(["sessions", "delete", &first]).exits(2).stderr, "--yes");
    home.ctl(["sessions", "delete", &first, "absent", "--yes"]).exits(1);
    assert_eq!(ids(&home).len(), 3);
    home.ctl(["sessions", "delete", &first, "--yes"]).ok();
    assert_eq!(ids(&home).len(), 2);

    assert_eq!(home.ctl(["sessions", "prune", "--json"]).json(), json!({"deleted": []}));
    assert_has(
        &home.ctl(["sessions", "prune", "--older-than", "0", "--dry-run"]).ok(),
        "Would delete 1 session ",
    );
    assert_eq!(ids(&home).len(), 2);
    home.ctl(["sessions", "prune", "--older-than", "0", "--yes"]).ok();
    assert_eq!(ids(&home), [busy]);
}

#[test]
fn pruning_many_sessions_ends_the_processes_of_each() {
    let home = Home::new();
    let sleepers: Vec<_> = (0..40).map(|_| Sleeper::new()).collect();
    for sleeper in &sleepers {
        let script = format!("{} >/dev/null 2>&1 &", sleeper.command());
        let id = home.ctl(["runs", "start", "--command", &script]).ok();
        home.ctl(["runs", "wait", id.trim()]).ok();
    }
    sleepers.iter().for_each(Sleeper::wait_until_running);
    home.ctl(["sessions", "prune", "--older-than", "0", "--yes"]).ok();
    assert!(!sleepers.iter().any(Sleeper::is_running));
}

#[test]
fn deleting_a_session_at_work_stops_its_runs_first() {
    let sleeper = Sleeper::new();
    let (home, model) = with_model([Step::terminal(sleeper.command())]);
    let started = home.ctl(["runs", "start", "Wait", "--json"]).json();
    let session = started["session_id"].as_str().unwrap();
    sleeper.wait_until_running();
    home.ctl(["runs", "start", "Queued behind it", "--resume", session]).ok();

    home.ctl(["sessions", "delete", session, "--yes"]).ok();
    assert!(!sleeper.is_running());
    assert_eq!((ids(&home).len(), model.request_count()), (0, 1));
}
