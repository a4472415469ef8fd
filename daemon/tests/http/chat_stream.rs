//! Streamed chat completions.

use hermes_test_support::{Gate, ScriptedModel, Step, processes_with, wait_until};
use serde_json::{Value, json};

use super::client::{Frame, assert_has, find, joined, kinds};
use super::server::{CHAT, MAX_LINE, Server, id_of, user};

/// Checks what the strictest known client demands of a stream, and returns the finish chunk.
fn finish_of(frames: &[Frame]) -> &Value {
    let [chunks @ .., finish, done] = frames else { panic!("{frames:?}") };
    assert_eq!(done.data, "[DONE]");
    assert_eq!(chunks[0].data["choices"][0]["delta"]["role"], "assistant");
    for Frame { name, data, width, .. } in chunks {
        assert!(matches!(name.as_deref(), None | Some("hermes.tool.progress")), "{name:?}");
        assert_has(
            data,
            json!({
                "id": finish.data["id"],
                "object": "chat.completion.chunk",
                "choices": [{"finish_reason": null}],
            }),
        );
        assert!(
            data["choices"][0]["delta"]["content"].is_string() && data.get("hermes").is_none(),
            "{data}"
        );
        assert!(*width <= MAX_LINE);
    }
    assert!(
        ["prompt_tokens", "completion_tokens", "total_tokens"]
            .iter()
            .all(|count| finish.data["usage"][count].is_u64())
    );
    &finish.data
}

fn content(frames: &[Frame]) -> String {
    joined(frames, "", "/choices/0/delta/content")
}

#[test]
fn text_and_reasoning_stream_as_they_come() {
    let gate = Gate::new();
    let server = Server::start([Step::reasoning("hm")
        .and_text("Hello")
        .and_wait(&gate)
        .and_text(", world")]);
    let mut stream = server.api.chat_stream("hi");
    assert_eq!(
        (stream.header("Cache-Control"), stream.header("X-Accel-Buffering")),
        (Some("no-cache"), Some("no"))
    );
    let mut frames = Vec::new();
    while content(&frames).is_empty() {
        frames.extend(stream.frame().filter(|frame| frame.comment.is_none()));
    }
    gate.open();
    frames.extend(stream.frames());

    assert_eq!(content(&frames), "Hello, world");
    assert_eq!(joined(&frames, "", "/choices/0/delta/reasoning_content"), "hm");
    let finish = finish_of(&frames);
    assert_has(
        finish,
        json!({"choices": [{"finish_reason": "stop"}], "usage": {"total_tokens": 15}}),
    );
    assert!(finish.get("hermes").is_none() && finish.get("error").is_none());
}

#[test]
fn tool_progress_is_never_content_and_can_be_turned_off() {
    let server = Server::echoing("");
    let frames = server.api.chat_stream("$ exit 3").frames();
    finish_of(&frames);
    assert_eq!(content(&frames), "ran it");
    let progress: Vec<_> = frames
        .iter()
        .filter(|frame| frame.name.is_some())
        .map(|frame| frame.data.clone())
        .collect();
    let call = &progress[0]["toolCallId"];
    assert_has(
        &json!(progress),
        json!([
            {"tool": "terminal", "label": "exit 3", "status": "running"},
            {"tool": "terminal", "toolCallId": call, "status": "completed"},
        ]),
    );

    server.set("gateway.api_server.tool_progress_events", "false");
    assert_eq!(kinds(&server.api.chat_stream("$ true").frames()), [""]);
}

#[test]
fn long_text_is_split_into_short_lines() {
    let long = "é\"\u{1}🦀".repeat(20_000);
    let server = Server::start([Step::text(&long)]);
    let frames = server.api.chat_stream("hi").frames();
    finish_of(&frames);
    assert!(content(&frames) == long);
}

#[test]
fn failed_and_cut_off_streams_end_cleanly_and_say_so() {
    let server = Server::with(ScriptedModel::always(Step::text("half").length()), "");
    server.model.push([Step::error(401, "no entry")]);
    let frames = server.api.chat_stream("hi").frames();
    assert_eq!(content(&frames), "");
    let hermes =
        json!({"completed": false, "failed": true, "partial": false, "error_code": "agent_error"});
    let finish = finish_of(&frames);
    assert_has(finish, json!({"choices": [{"finish_reason": "error"}], "hermes": hermes}));
    assert!(finish["error"]["message"].as_str().unwrap().contains("no entry"));

    let frames = server.api.chat_stream("hi").frames();
    let hermes = json!({
        "completed": false,
        "failed": false,
        "partial": true,
        "error_code": "output_truncated",
    });
    assert_has(
        finish_of(&frames),
        json!({"choices": [{"finish_reason": "length"}], "hermes": hermes}),
    );
}

#[test]
fn status_frames_are_opt_in() {
    let server = Server::echoing("");
    let busy = || Step::error(429, "slow down").header("retry-after", "0");
    server.model.push([busy()]);
    assert_eq!(kinds(&server.api.chat_stream("hi").frames()), [""]);

    server.model.push([busy()]);
    let frames = server.api.with("X-Hermes-Control-Events", "true").chat_stream("hi").frames();
    assert_eq!(find(&frames, "hermes.status")["kind"], "retry");
}

#[test]
fn keepalives_hold_a_silent_call_and_hanging_up_ends_it() {
    let server = Server::echoing("");
    let command = format!("sleep 600.{}", server.daemon.pid());
    let mut stream = server.api.chat_stream(&format!("$ {command}"));
    stream.until("hermes.tool.progress");
    stream.until("keepalive");
    wait_until("the command to start", || !processes_with(&command).is_empty());

    let run = stream.run_id();
    drop(stream);
    server.api.wait_for_status(&run, "cancelled");
    wait_until("the command to end", || processes_with(&command).is_empty());
}

#[test]
fn hanging_up_stops_the_turn_unless_set_otherwise() {
    let gate = Gate::new();
    let server = Server::start([Step::hang(), Step::text("finished alone").after(&gate)]);
    let waiting =
        server.api.begin("POST", CHAT, json!({"messages": [user("hi")]}).to_string().as_bytes());
    server.model.wait_for_requests(1);
    drop(waiting);
    wait_until("the model call to be dropped", || server.model.open_replies() == 0);

    server.set("gateway.api_server.on_disconnect", "continue");
    let run = server.api.chat_stream("hi").run_id();
    server.model.wait_for_requests(2);
    server.api.wait_for_status(&run, "running");
    gate.open();
    assert_eq!(server.api.wait_for_status(&run, "completed")["output"], "finished alone");
}

#[test]
fn the_completion_id_names_its_run() {
    let server = Server::start([Step::hang()]);
    let mut stream = server.api.chat_stream("hi");
    let id = id_of(&stream.frame().unwrap().data, "id");
    assert_eq!(server.api.run(&id)["run_id"], stream.run_id());
    server.api.control(&id, "steer", json!({"input": "faster"})).ok();
    let denial = json!({"choice": "deny"});
    server.api.control(&id, "approval", denial).refused(409, "approval_not_pending");
    server.api.control(&id[..20], "stop", json!({})).refused(404, "run_not_found");
    server.api.control(&id, "stop", json!({})).ok();
    assert_eq!(server.api.events(&id).until("run.cancelled").data["pending_steer"], "faster");
}
