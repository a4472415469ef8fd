//! `/api/sessions`.

use hermes_test_support::{ScriptedModel, Step};
use serde_json::{Value, json};

use super::client::{assert_has, find, joined, kinds};
use super::server::{SESSIONS, Server, assistant, id_of, user};

fn at(rest: &str) -> String {
    format!("{SESSIONS}/{rest}")
}

fn say(server: &Server, session: &str, text: &str) -> Value {
    server.api.post(&at(&format!("{session}/chat")), json!({"message": text})).ok()
}

#[test]
fn sessions_are_created_changed_and_deleted() {
    let server = Server::start([]);
    let created = server
        .api
        .post(SESSIONS, json!({"id": "one", "title": "First", "system_prompt": "Rhyme."}))
        .expect(201);
    let session = json!({
        "id": "one",
        "source": "api_server",
        "title": "First",
        "message_count": 0,
        "ended_at": null,
        "has_system_prompt": true,
    });
    assert_has(&created, json!({"object": "hermes.session", "session": session}));
    assert_eq!(server.api.get(&at("one")).ok(), created);
    assert!(server.api.create_session(json!({})).starts_with("api_"));

    server.api.post(SESSIONS, json!({"session_id": "one"})).refused(409, "session_exists");
    for (body, code) in [
        (json!({"id": "a/b"}), "invalid_session_id"),
        (json!({"id": 7}), "invalid_session_id"),
        (json!({"title": "First"}), "invalid_title"),
        (json!({"title": "t".repeat(101)}), "invalid_title"),
        (json!({"system_prompt": 7}), "invalid_system_prompt"),
    ] {
        server.api.post(SESSIONS, body).refused(400, code);
    }

    let patch = |body| server.api.patch(&at("one"), body);
    assert_has(
        &patch(json!({"pinned": true, "end_reason": "done"})).ok()["session"],
        json!({"title": "First", "pinned": true, "end_reason": "done"}),
    );
    assert_eq!(patch(json!({"title": null})).ok()["session"]["title"], Value::Null);
    assert_eq!(
        patch(json!({"model": "x"})).refused(400, "unsupported_session_field")["param"],
        "model"
    );
    patch(json!({"pinned": []})).refused(400, "invalid_session_field");

    assert_eq!(
        server.api.delete(&at("one")).ok(),
        json!({"object": "hermes.session.deleted", "id": "one", "deleted": true})
    );
    for (method, rest) in [
        ("GET", ""),
        ("PATCH", ""),
        ("DELETE", ""),
        ("GET", "/messages"),
        ("POST", "/fork"),
        ("POST", "/model"),
        ("POST", "/chat"),
        ("POST", "/chat/stream"),
    ] {
        server
            .api
            .send(method, &at(&format!("one{rest}")), b"{broken")
            .refused(404, "session_not_found");
    }
}

#[test]
fn the_list_is_paged_and_filtered_with_the_latest_first() {
    let server = Server::echoing("");
    for (id, source) in [("a", "api_server"), ("b", "webui"), ("c", "api_server")] {
        server
            .api
            .create_session(json!({"id": id, "title": format!("title {id}"), "source": source}));
    }
    say(&server, "a", "wake up");
    let list = |query: &str| server.api.get(&format!("{SESSIONS}?{query}")).ok();
    let all = json!([{"id": "a", "preview": "wake up"}, {"id": "c"}, {"id": "b"}]);
    assert_has(
        &list("limit=many&offset=-1"),
        json!({"object": "list", "data": all, "limit": 50, "offset": 0, "has_more": false}),
    );
    assert_has(&list("limit=0"), json!({"limit": 50, "has_more": false}));
    assert_has(&list("limit=1&offset=1"), json!({"data": [{"id": "c"}], "has_more": true}));
    assert_has(&list("source=webui&limit=999"), json!({"data": [{"id": "b"}], "limit": 200}));
    assert_has(&list("title=title+c"), json!({"data": [{"id": "c"}]}));
}

#[test]
fn chat_builds_a_transcript_that_can_be_paged() {
    let server = Server::echoing("");
    server.api.create_session(json!({"id": "s", "system_prompt": "Rhyme."}));
    server.api.post(&at("s/chat"), json!({})).refused(400, "missing_message");
    server
        .api
        .post(&at("s/chat"), json!({"message": "hi", "system_message": 7}))
        .refused(400, "invalid_system_message");
    assert_has(
        &say(&server, "s", "$ echo out"),
        json!({
            "object": "hermes.session.chat.completion",
            "session_id": "s",
            "message": assistant("ran it"),
            "usage": {"total_tokens": 30},
            "runtime": {"model": "scripted"},
        }),
    );
    assert!(server.model.last_request().system().contains("Rhyme."));
    assert_has(
        &server.api.get(&at("s")).ok()["session"],
        json!({"message_count": 4, "tool_call_count": 1, "input_tokens": 20}),
    );

    let page = |query: &str| server.api.get(&at(&format!("s/messages?{query}")));
    let all = page("").ok();
    let call = json!({
        "id": all["data"][2]["tool_call_id"],
        "type": "function",
        "function": {"name": "terminal"},
    });
    let messages = json!([
        user("$ echo out"),
        {"tool_calls": [call]},
        {"role": "tool", "tool_name": "terminal"},
        assistant("ran it"),
    ]);
    assert_has(
        &all,
        json!({
            "object": "list",
            "session_id": "s",
            "data": messages,
            "pagination": {"returned": 4},
        }),
    );
    assert_has(&page("limit=1").ok()["data"], json!([user("$ echo out")]));
    assert_has(&page("limit=1&offset=1&order=latest").ok()["data"], json!([{"role": "tool"}]));
    for bad in ["limit=x", "offset=-1", "order=random"] {
        page(bad).refused(400, "invalid_pagination");
    }
}

#[test]
fn a_fork_goes_its_own_way() {
    let server = Server::echoing("");
    server.api.create_session(json!({"id": "trunk", "title": "Plan"}));
    say(&server, "trunk", "shared");
    let fork = server.api.send("POST", &at("trunk/fork"), b"").expect(201)["session"].take();
    assert_has(
        &fork,
        json!({"parent_session_id": "trunk", "title": "Plan #2", "message_count": 2}),
    );
    say(&server, &id_of(&fork, "id"), "alone");
    assert_eq!(server.model.last_request().texts("user"), ["shared", "alone"]);
    assert_eq!(server.api.transcript("trunk"), ["shared", "re: shared"]);
    assert_eq!(server.api.get(&at("trunk")).ok()["session"]["end_reason"], "branched");
    server.api.post(&at("trunk/fork"), json!({"id": "trunk"})).refused(409, "session_exists");
}

#[test]
fn the_stream_tells_the_turn_from_start_to_done() {
    let remark =
        Step::reasoning("hm").and_text("Looking.").and_call("terminal", json!({"command": "true"}));
    let server = Server::start([remark, Step::terminal("false"), Step::text("Done")]);
    server.api.create_session(json!({"id": "s"}));
    let stream = server.api.post(&at("s/chat/stream"), json!({"input": "go"}));
    let run = stream.run_id();
    let frames = stream.frames();
    assert_eq!(
        kinds(&frames).join(" "),
        "run.started message.started tool.progress assistant.delta assistant.commentary \
         tool.started tool.completed tool.started tool.failed assistant.delta assistant.completed \
         run.completed done"
    );
    for (index, frame) in frames.iter().enumerate() {
        assert_has(&frame.data, json!({"session_id": "s", "run_id": run, "seq": index + 1}));
    }
    assert_eq!(find(&frames, "run.started")["user_message"], user("go"));
    assert_has(
        find(&frames, "tool.started"),
        json!({"tool_name": "terminal", "args": {"command": "true"}}),
    );
    assert_eq!(joined(&frames, "assistant.completed", "/content"), "Done");
    let roles =
        ["assistant", "tool", "assistant", "tool", "assistant"].map(|role| json!({"role": role}));
    assert_has(
        find(&frames, "run.completed"),
        json!({"completed": true, "messages": roles, "usage": {"total_tokens": 45}}),
    );
}

#[test]
fn a_failure_is_an_error_with_and_without_streaming() {
    let server = Server::start([Step::error(401, "no entry"), Step::error(401, "no entry")]);
    server.api.create_session(json!({"id": "s"}));
    server.api.post(&at("s/chat"), json!({"message": "hi"})).refused(502, "agent_incomplete");
    let frames = server.api.post(&at("s/chat/stream"), json!({"message": "hi"})).frames();
    assert_eq!(kinds(&frames), ["run.started", "message.started", "error", "run.failed", "done"]);
    assert!(joined(&frames, "error", "/message").contains("no entry"));
}

#[test]
fn cut_off_output_says_so_with_and_without_streaming() {
    let server = Server::with(ScriptedModel::always(Step::text("half").length()), "");
    server.api.create_session(json!({"id": "s"}));
    let cut = server.api.post(&at("s/chat"), json!({"message": "hi"})).ok();
    assert_has(&cut["hermes"], json!({"completed": false, "error_code": "output_truncated"}));
    let frames = server.api.post(&at("s/chat/stream"), json!({"message": "hi"})).frames();
    assert_has(
        find(&frames, "run.failed"),
        json!({"partial": true, "turn_exit_reason": "output_truncated"}),
    );
}

#[test]
fn a_turn_under_way_can_be_stopped_but_its_session_not_deleted() {
    let server = Server::start([Step::hang()]);
    server.api.create_session(json!({"id": "s"}));
    let mut stream = server.api.post(&at("s/chat/stream"), json!({"message": "hi"}));
    let run = id_of(&stream.until("run.started").data, "run_id");
    server.model.wait_for_requests(1);
    server.api.delete(&at("s")).refused(409, "session_active_turn");
    server.api.control(&run, "stop", json!({})).ok();
    assert!(kinds(&stream.frames()).ends_with(&["run.cancelled", "done"]));
    server.api.delete(&at("s")).ok();
}
