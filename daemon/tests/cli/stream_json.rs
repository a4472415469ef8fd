//! `chat --format stream-json`: the events, and the one `result` that always ends them.

use hermes_test_support::{Gate, Home, Step, wait_for};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::common::*;

const CHAT: [&str; 5] = ["chat", "--format", "stream-json", "-q", "Go"];

/// Checks that `stdout` ends with its only result, and that the result has the process's code.
#[track_caller]
fn only_result(code: Option<i32>, stdout: &str) -> Value {
    let mut events = json_lines(stdout);
    let result = events.pop().unwrap();
    assert_eq!(result["type"], "result", "{stdout}");
    assert!(events.iter().all(|event| event["type"] != "result"), "{stdout}");
    assert_eq!(result["exit_code"], json!(code));
    result
}

#[test]
fn the_events_have_the_documented_fields() {
    let command = json!({"command": "printf 'é%.0s' $(seq 6000)"});
    let (home, _model) = with_model([
        Step::reasoning("hm").and_text("Looking.").and_raw_call(
            "call_1",
            "terminal",
            &command.to_string(),
        ),
        Step::chunks(["Sept", " ", "fichiers é."]),
    ]);
    let ran = home
        .ctl_with_input(["chat", "--query-file", "-", "--format", "stream-json"], b"Go")
        .exits(0);
    assert_has(&ran.stdout, "fichiers é.");
    let id = session_id(&ran.stderr);

    let mut events = json_lines(&ran.stdout);
    for event in &mut events {
        let event = event.as_object_mut().unwrap();
        assert!(event.remove("timestamp").unwrap().as_u64().unwrap() > 1_700_000_000_000);
        assert!(event.remove("duration_ms").is_none_or(|duration| duration.is_u64()));
    }
    let text: String = events
        .iter()
        .filter(|e| e["type"] == "text")
        .map(|e| e["text"].as_str().unwrap())
        .collect();
    assert_eq!(text, "Looking.\n\nSept fichiers é.");
    events.retain(|event| event["type"] != "text");

    let output = events[2]["output"].take();
    assert_eq!(output.as_str().unwrap().chars().count(), 5003);
    assert!(output.as_str().unwrap().ends_with("é..."));
    assert_eq!(events[3].as_object_mut().unwrap().remove("receipt").unwrap()["commands"], 1);
    let tokens = json!({"input": 20, "output": 10, "total": 30, "cache_read": 0, "cache_write": 0});
    assert_eq!(
        events,
        [
            json!({"type": "system", "subtype": "init", "model": "scripted", "session_id": id}),
            json!({"type": "tool_use", "name": "terminal", "tool_call_id": "call_1", "input": command}),
            json!({"type": "tool_result", "name": "terminal", "tool_call_id": "call_1", "output": null, "is_error": false}),
            json!({"type": "result", "session_id": id, "exit_code": 0, "text": "Sept fichiers é.", "tokens": tokens}),
        ]
    );
}

#[test]
fn each_event_is_flushed_as_it_happens() {
    let gate = Gate::new();
    let (home, _model) = with_model([Step::text("Early.").and_wait(&gate).and_text(" Late.")]);
    let mut chat = Background::start(&home, &CHAT);
    assert_has(&chat.line(), "\"init\"");
    assert_has(&chat.line(), "Early");
    gate.open();
    let (code, rest) = chat.finish();
    assert_eq!(only_result(code, &rest)["text"], "Early. Late.");
}

#[test]
fn failures_end_with_a_result_too() {
    let (home, _model) = with_model([Step::error(401, "bad key")]);
    let unknown_session = CHAT.iter().chain(&["--resume", "nothing"]);
    for (ran, cause) in [
        (home.ctl(CHAT), "bad key"),
        (home.ctl(unknown_session), "nothing"),
        (home.ctl(CHAT.iter().chain(&["--socket", "absent.sock"])), "no hermesd listens"),
        (Home::new().ctl(CHAT), "hermesctl setup"),
    ] {
        let ran = ran.exits(1);
        assert_eq!(json_lines(&ran.stdout)[0]["type"], "system");
        assert_has(only_result(ran.code, &ran.stdout)["error"].as_str().unwrap(), cause);
    }
}

#[test]
fn the_death_of_the_daemon_ends_with_a_result() {
    let (home, _model) = with_model([Step::text("Partial.").and_hang()]);
    let mut daemon = home.start();
    let mut chat = Background::start(&home, &CHAT);
    chat.line();
    assert_has(&chat.line(), "Partial");
    daemon.kill();
    let (code, rest) = chat.finish();
    assert_eq!(code, Some(1));
    assert_has(
        only_result(code, &rest)["error"].as_str().unwrap(),
        "connection to hermesd was lost",
    );
}

/// Under `nohup`, children inherit an ignored SIGHUP. One that we catch is reset for them.
fn let_children_hear_hang_ups() {
    use tokio::signal::unix::{SignalKind, signal};
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().unwrap();
    runtime.block_on(async { drop(signal(SignalKind::hangup()).unwrap()) });
}

#[test]
fn each_signal_stops_the_command_and_exits_130() {
    let_children_hear_hang_ups();
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        let sleeper = Sleeper::new();
        let (home, _model) = with_model([Step::terminal(sleeper.command())]);
        let chat = Background::start(&home, &CHAT);
        sleeper.wait_until_running();
        chat.signal(signal);
        let (code, stdout) = chat.finish();
        assert_eq!(code, Some(130), "{signal}");
        let result = only_result(code, &stdout);
        assert_eq!((&result["error"], &result["text"]), (&json!("Interrupted"), &json!("")));
        sleeper.wait_until_gone();
    }
}

#[test]
fn a_reader_that_leaves_does_not_end_the_turn() {
    let (home, _model) = with_model([Step::text("Unread.")]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut chat = home
        .command("hermesctl")
        .args(CHAT)
        .stdout(writer)
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    assert!(wait_for("hermesctl to exit", || chat.try_wait().unwrap()).success());
    assert_eq!(newest_run(&home)["status"], "completed");
}
