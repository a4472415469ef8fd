//! Flagged commands on each surface. The command is harmless if it runs: it makes an empty file.

use std::path::PathBuf;

use hermes_test_support::Step;
use serde_json::{Value, json};

use super::client::{assert_has, find, kinds};
use super::server::{RESPONSES, SESSIONS, Server, id_of};

/// A file that does not exist, and the prompt that has a flagged command make it.
fn flagged(server: &Server) -> (PathBuf, String) {
    let marker = server.home.project().join("marker");
    let _ = std::fs::remove_file(&marker);
    let prompt = format!("$ dd if=/dev/null of={}", marker.display());
    (marker, prompt)
}

fn choice(word: &str) -> Value {
    json!({"choice": word})
}

#[test]
fn a_run_waits_unwatched_and_is_settled_once() {
    let server = Server::echoing("");
    let (marker, prompt) = flagged(&server);
    let id = server.api.start_run(&prompt);
    let request = server.api.wait_for_status(&id, "waiting_for_approval")["approval"].take();
    let choices = ["once", "session", "always", "deny"];
    assert_has(
        &request,
        json!({
            "event": "approval.request",
            "run_id": id,
            "command": prompt[2..],
            "choices": choices,
            "timeout_s": 300,
        }),
    );
    assert_eq!(request["pattern_key"], request["pattern_keys"][0]);
    let request_id = id_of(&request, "request_id");

    let answer = |body| server.api.control(&id, "approval", body);
    server.api.control(&id, "steer", json!({"input": "x"})).refused(409, "run_not_accepting_steer");
    answer(choice("maybe")).refused(400, "invalid_approval_choice");
    answer(json!({})).refused(400, "invalid_approval_choice");
    answer(json!({"choice": "once", "request_id": 7})).refused(400, "invalid_approval_request");
    answer(json!({"choice": "once", "request_id": " "})).refused(400, "invalid_approval_request");
    answer(json!({"choice": "once", "request_id": "another"})).refused(409, "approval_not_pending");
    assert!(!marker.exists());

    let accepted =
        answer(json!({"choice": "APPROVE", "request_id": request_id, "approval_id": "invented"}))
            .ok();
    assert_has(
        &accepted,
        json!({"object": "hermes.run.approval_response", "choice": "once", "resolved": 1}),
    );
    assert_eq!(answer(choice("deny")).status, 409);
    let frames = server.api.events(&id).frames();
    assert_eq!(
        kinds(&frames),
        [
            "tool.started",
            "approval.request",
            "approval.responded",
            "tool.completed",
            "message.delta",
            "run.completed"
        ]
    );
    assert_has(
        find(&frames, "approval.responded"),
        json!({"choice": "once", "request_id": request_id}),
    );
    assert!(marker.exists() && server.api.run(&id).get("approval").is_none());
    answer(choice("once")).refused(409, "approval_not_active");
}

#[test]
fn a_denial_or_a_timeout_is_told_to_the_model_not_given_as_the_answer() {
    let server = Server::echoing("");
    let (marker, prompt) = flagged(&server);
    let id = server.api.start_run(&prompt);
    server.api.wait_for_status(&id, "waiting_for_approval");
    server.api.control(&id, "approval", choice("deny")).ok();
    assert_eq!(server.api.wait_for_status(&id, "completed")["output"], "ran it");
    assert!(server.model.last_tool_result().contains("BLOCKED:"));

    server.set("approvals.timeout", "1");
    let frames = server.api.run_to_end(json!({"input": prompt}));
    assert_has(find(&frames, "approval.responded"), json!({"choice": "deny", "timed_out": true}));
    assert_eq!(find(&frames, "run.completed")["output"], "ran it");
    assert!(server.model.last_tool_result().contains("BLOCKED:") && !marker.exists());
}

#[test]
fn always_is_saved_for_later_runs() {
    let server = Server::echoing("");
    let id = server.api.start_run(&flagged(&server).1);
    server.api.wait_for_status(&id, "waiting_for_approval");
    server.api.control(&id, "approval", choice("always")).ok();
    server.api.wait_for_status(&id, "completed");
    assert!(server.home.read("config.yaml").contains("command_allowlist"));

    let (marker, prompt) = flagged(&server);
    server.api.chat(&prompt).ok();
    assert!(marker.exists());
}

#[test]
fn where_nobody_can_be_asked_the_unattended_mode_decides_at_once() {
    let server = Server::echoing("");
    let (marker, prompt) = flagged(&server);
    let session_chat = format!("{SESSIONS}/{}/chat", server.api.create_session(json!({})));
    let blocked = |reply: super::client::Reply| {
        reply.text();
        server.model.take_requests().pop().unwrap().last_tool_result().unwrap().contains("BLOCKED:")
    };
    assert!(blocked(server.api.chat(&prompt)));
    assert!(blocked(server.api.chat_stream(&prompt)));
    assert!(blocked(server.api.post(RESPONSES, json!({"input": prompt}))));
    assert!(blocked(server.api.post(RESPONSES, json!({"input": prompt, "stream": true}))));
    assert!(blocked(server.api.post(&session_chat, json!({"message": prompt}))));
    assert!(!marker.exists());

    server.set("approvals.unattended_mode", "approve");
    assert!(!blocked(server.api.chat(&prompt)) && marker.exists());
}

#[test]
fn session_streams_and_opted_in_chat_streams_ask() {
    let server = Server::echoing("gateway:\n  api_server:\n    control_events: true\n");
    let session_stream = format!("{SESSIONS}/{}/chat/stream", server.api.create_session(json!({})));
    for on_session in [false, true] {
        let (marker, prompt) = flagged(&server);
        let mut stream = match on_session {
            true => server.api.post(&session_stream, json!({"message": prompt})),
            false => server.api.chat_stream(&prompt),
        };
        let request = stream.until("approval.request").data;
        assert_eq!(request["session_id"], stream.session_id());
        server.api.control(&id_of(&request, "run_id"), "approval", choice("once")).ok();
        stream.frames();
        assert!(marker.exists());
    }
}

#[test]
#[ignore = "needs python3"]
fn unconfined_code_follows_the_unattended_mode_too() {
    let server = Server::echoing("terminal: {confine: off}\n");
    let marker = server.home.project().join("marker");
    let script = json!({"code": format!("open({marker:?}, 'w')")});
    for (mode, runs) in [("deny", false), ("approve", true)] {
        server.set("approvals.unattended_mode", mode);
        server.model.push([Step::call("execute_code", script.clone())]);
        server.api.chat("go").ok();
        let blocked = server.model.last_tool_result().contains("BLOCKED:");
        assert_eq!((marker.exists(), blocked), (runs, !runs), "{mode}");
    }
}
