//! Runs: submitting, events, stop, steer, and what survives the daemon.

use hermes_test_support::{
    Gate, ScriptedModel, Signal, Step, processes_with, wait_for, wait_until,
};
use serde_json::json;

use super::client::{assert_has, find, joined, kinds};
use super::server::{MAX_LINE, RESPONSES, RUNS, Server, assistant, id_of, user};

#[test]
fn a_run_reports_its_tools_answer_and_usage() {
    let server = Server::start([
        Step::text("Looking.").and_call("terminal", json!({"command": "echo out; exit 2"})),
        Step::chunks(["All ", "done"]),
    ]);
    let accepted =
        server.api.post(RUNS, json!({"input": "go", "instructions": "Be terse."})).expect(202);
    assert_has(&accepted, json!({"status": "started", "replayed": false}));
    let id = id_of(&accepted, "run_id");
    assert_eq!(id.strip_prefix("run_").unwrap().len(), 32);

    let mut stream = server.api.events(&id);
    let all: Vec<_> =
        std::iter::from_fn(|| stream.frame()).filter(|frame| frame.kind() != "keepalive").collect();
    assert_eq!(
        kinds(&all),
        [
            "open",
            "message.delta",
            "message.interim",
            "tool.started",
            "tool.completed",
            "message.delta",
            "run.completed",
            "stream closed"
        ]
    );
    let frames = &all[1..all.len() - 1];
    for frame in frames {
        assert!(frame.name.is_none() && frame.data["timestamp"].is_f64(), "{frame:?}");
        assert_has(&frame.data, json!({"run_id": id, "seq": frame.id}));
        // A client that reads `type` first must still see the other events' names.
        assert_eq!(frame.data.get("type").is_some(), frame.kind().starts_with("tool."));
    }
    assert_has(
        find(frames, "tool.started"),
        json!({"type": "tool.start", "tool": "terminal", "preview": "echo out; exit 2"}),
    );
    assert_has(
        find(frames, "tool.completed"),
        json!({"type": "tool.complete", "tool": "terminal", "error": true}),
    );
    let outcome = json!({
        "completed": true,
        "partial": false,
        "interrupted": false,
        "output": "All done",
        "usage": {
            "input_tokens": 20,
            "output_tokens": 10,
            "total_tokens": 30,
            "cache_read_tokens": 0,
        },
        "runtime": {"provider": "custom", "model": "scripted", "route_source": "global"},
    });
    assert_has(find(frames, "run.completed"), outcome.clone());

    let status = server.api.run(&id);
    assert_has(&status, outcome);
    assert_has(
        &status,
        json!({
            "object": "hermes.run",
            "status": "completed",
            "session_id": id,
            "model": "hermes-agent",
            "last_event": "run.completed",
        }),
    );
    assert!(status.get("error").is_none() && status.get("pending_steer").is_none());
    assert!(server.model.last_request().system().contains("Be terse."));
}

#[test]
fn every_reader_gets_everything_whenever_it_joins() {
    let gate = Gate::new();
    let mut server = Server::start([Step::terminal("true"), Step::text("done").after(&gate)]);
    let id = server.api.start_run("go");
    let early = server.api.events(&id);
    let seen = server.api.events(&id).until("tool.started").id.unwrap().to_string();
    let resumed = server.api.with("Last-Event-ID", &seen).events(&id);
    gate.open();

    let all = early.frames();
    assert_eq!(kinds(&all), ["tool.started", "tool.completed", "message.delta", "run.completed"]);
    assert_eq!(resumed.frames(), all[1..]);
    server.restart();
    assert_eq!(server.api.events(&id).frames(), all);
    assert_eq!(server.api.get(&format!("{RUNS}/{id}/events?last_seq={seen}")).frames(), all[1..]);
    assert_eq!(server.api.with("Last-Event-ID", &u64::MAX.to_string()).events(&id).frames(), []);
    assert_eq!(server.api.run(&id)["output"], "done");
}

#[test]
fn a_reader_that_does_not_read_holds_nobody_up() {
    let gate = Gate::new();
    // More than the sockets between the daemon and the stalled reader can buffer.
    let thought = "thinking ".repeat(12_000);
    let step = (0..60).fold(Step::empty(), |step, _| step.and_reasoning(&thought));
    let server = Server::start([step.and_text("done").after(&gate)]);
    let id = server.api.start_run("go");
    let (stalled, reading) = (server.api.events(&id), server.api.events(&id));
    gate.open();

    for frames in [reading, stalled].map(|stream| stream.frames()) {
        assert_eq!(joined(&frames, "reasoning.available", "/text").len(), thought.len() * 60);
        assert_eq!(find(&frames, "run.completed")["output"], "done");
        assert!(frames.iter().all(|frame| frame.width <= MAX_LINE));
    }
}

#[test]
fn resuming_inside_a_long_text_loses_nothing() {
    let long = "long ".repeat(40_000) + "end";
    let server = Server::start([Step::text(&long)]);
    let id = server.api.start_run("go");
    let frames = server.api.events(&id).frames();
    assert!(find(&frames, "run.completed")["output"] == long);
    for cut in 1..frames.len() {
        let last_id = frames[..cut].iter().rev().find_map(|frame| frame.id);
        let client = last_id
            .map_or(server.api.clone(), |id| server.api.with("Last-Event-ID", &id.to_string()));
        assert!(client.events(&id).frames().ends_with(&frames[cut..]));
    }
}

#[test]
fn stop_ends_the_work_and_leaves_a_finished_run_alone() {
    let server = Server::echoing("");
    let command = format!("sleep 700.{}", server.daemon.pid());
    let id = server.api.start_run(&format!("$ {command}"));
    server.api.events(&id).until("tool.started");
    wait_until("the command to start", || !processes_with(&command).is_empty());
    assert_eq!(
        server.api.run(&id)["status"],
        "running",
        "a reader that leaves does not stop a run"
    );

    assert_eq!(
        server.api.control(&id, "stop", json!({})).ok(),
        json!({"run_id": id, "status": "stopping"})
    );
    let ended = server.api.events(&id).until("run.cancelled").data;
    assert_has(
        &ended,
        json!({"completed": false, "interrupted": true, "turn_exit_reason": "interrupted_by_user"}),
    );
    assert!(ended.get("output").is_none() && processes_with(&command).is_empty());

    let finished = server.api.start_run("hi");
    let before = server.api.wait_for_status(&finished, "completed");
    assert_eq!(server.api.control(&finished, "stop", json!({})).ok(), before);
    assert_eq!(server.api.run(&finished), before);
    for action in ["stop", "steer", "approval"] {
        server.api.control(&finished[..12], action, json!({})).refused(404, "run_not_found");
    }
}

#[test]
fn steer_arrives_after_the_next_tool_or_comes_back() {
    let (before_tool, before_answer) = (Gate::new(), Gate::new());
    let server = Server::start([
        Step::terminal("true").after(&before_tool),
        Step::text("done").after(&before_answer),
    ]);
    let id = server.api.start_run("go");
    server.model.wait_for_requests(1);
    for bad in [json!({"input": " "}), json!({"input": 7})] {
        server.api.control(&id, "steer", bad).refused(400, "invalid_steer_input");
    }
    let queued = server.api.control(&id, "steer", json!({"input": "use tabs"})).ok();
    assert_eq!(queued, json!({"object": "hermes.run.steer", "run_id": id, "accepted": true}));
    before_tool.open();
    server.model.wait_for_requests(2);
    assert!(server.model.last_request().contains("use tabs"));

    server.api.control(&id, "steer", json!({"message": " too "})).ok();
    server.api.control(&id, "steer", json!({"input": "", "text": "late"})).ok();
    before_answer.open();
    let frames = server.api.events(&id).frames();
    assert_eq!(find(&frames, "run.steered")["accepted"], true);
    assert_eq!(find(&frames, "run.completed")["pending_steer"], "too\nlate");
    assert_eq!(server.api.run(&id)["pending_steer"], "too\nlate");
    server.api.control(&id, "steer", json!({})).refused(409, "run_not_accepting_steer");
}

#[test]
fn only_a_running_run_takes_steering() {
    let server = Server::echoing("");
    let refuses = |id: &str| {
        let error = server.api.control(id, "steer", json!({"input": "x"}));
        id_of(&error.refused(409, "run_not_accepting_steer"), "message")
    };
    let command = format!("sleep 800.{}", server.daemon.pid());
    let stubborn = json!({"input": format!("$ trap '' TERM; {command}"), "session_id": "s"});
    let running = server.api.submit(stubborn);
    let queued = server.api.submit(json!({"input": "next", "session_id": "s"}));
    assert!(refuses(&queued).contains("queued"));

    wait_until("the command to start", || !processes_with(&command).is_empty());
    server.model.push([Step::error(401, "no entry")]);
    assert_eq!(server.api.control(&running, "stop", json!({})).ok()["status"], "stopping");
    refuses(&running);
    for (id, status) in [(&running, "cancelled"), (&queued, "failed")] {
        server.api.wait_for_status(id, status);
        assert!(refuses(id).contains(status) && processes_with(&command).is_empty());
    }
}

#[test]
fn errors_and_cut_offs_fail_the_run() {
    let server = Server::with(ScriptedModel::always(Step::text("half").length()), "");
    server.model.push([Step::error(401, "no entry")]);
    let frames = server.api.run_to_end(json!({"input": "hi"}));
    let failed = find(&frames, "run.failed");
    assert!(id_of(failed, "error").contains("no entry") && failed.get("output").is_none());

    let frames = server.api.run_to_end(json!({"input": "hi"}));
    assert_has(find(&frames, "run.failed"), json!({"completed": false, "partial": true}));
    assert!(id_of(find(&frames, "run.failed"), "output").starts_with("half"));
}

#[test]
fn a_run_takes_a_directory_and_a_budget() {
    let server = Server::echoing("");
    let project = server.home.project();
    server.api.run_to_end(json!({"input": "$ pwd", "cwd": project}));
    assert!(server.model.last_tool_result().contains(project.to_str().unwrap()));

    let lost = server.api.submit(json!({"input": "hi", "cwd": project.join("missing")}));
    let error = id_of(&server.api.wait_for_status(&lost, "failed"), "error");
    assert!(error.contains("missing") && !error.contains("--in"), "{error}");

    server.model.push([Step::hang()]);
    let id = server.api.submit(json!({"input": "hi", "run_budget": 0.2}));
    assert!(
        id_of(&server.api.wait_for_status(&id, "failed"), "turn_exit_reason").contains("budget")
    );
}

#[test]
fn history_comes_from_the_request_a_response_or_the_session() {
    let server = Server::echoing("");
    let prompts_seen = |body| {
        server.api.run_to_end(body);
        server.model.last_request().texts("user")
    };
    assert_eq!(prompts_seen(json!({"input": [user("a"), assistant("b"), user("c")]})), ["a", "c"]);
    let history = [user("x"), assistant("y")];
    assert_eq!(
        prompts_seen(json!({"input": [user("a"), user("c")], "conversation_history": history})),
        ["x", "c"]
    );

    assert_eq!(prompts_seen(json!({"input": "one", "session_id": "kept"})), ["one"]);
    assert_eq!(prompts_seen(json!({"input": "two", "session_id": "kept"})), ["one", "two"]);

    let response = id_of(&server.api.post(RESPONSES, json!({"input": "first"})).ok(), "id");
    assert_eq!(
        prompts_seen(json!({"input": "next", "previous_response_id": response})),
        ["first", "next"]
    );
    assert_eq!(
        prompts_seen(json!({"input": "next", "previous_response_id": "resp_unknown"})),
        ["next"]
    );
}

#[test]
fn a_crash_interrupts_a_run_for_good() {
    let mut server = Server::start([Step::hang()]);
    let id = server.api.start_run("go");
    server.model.wait_for_requests(1);
    server.restart();
    assert_has(
        &server.api.run(&id),
        json!({"status": "interrupted", "last_event": "run.interrupted"}),
    );
    assert!(find(&server.api.events(&id).frames(), "run.interrupted")["error"].is_string());
    assert_eq!(server.model.request_count(), 1);
}

#[test]
fn a_draining_daemon_refuses_turns_and_finishes_its_streams() {
    let gate = Gate::new();
    let mut server = Server::start([Step::text("just in time").after(&gate)]);
    let id = server.api.start_run("go");
    let stream = server.api.events(&id);
    server.model.wait_for_requests(1);

    server.daemon.signal(Signal::SIGTERM);
    wait_for("the drain to begin", || server.api.run(&id)["shutdown_requested_at"].as_f64());
    for refused in [server.api.chat("hi"), server.api.post(RUNS, json!({}))] {
        assert_eq!(refused.header("Retry-After"), Some("1"));
        refused.refused(503, "gateway_draining");
    }
    assert_eq!(server.api.get("/health/detailed").ok()["gateway_state"], "draining");

    gate.open();
    assert_eq!(find(&stream.frames(), "run.completed")["output"], "just in time");
    assert!(server.daemon.wait().success());
}
