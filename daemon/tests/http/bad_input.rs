//! Broken requests get a JSON error that names the field, and slow clients hold nobody up.

use std::process::Command;

use hermes_test_support::{Daemon, Home, program};
use serde_json::json;

use super::client::Client;
use super::server::{CHAT, RESPONSES, RUNS, SESSIONS, Server, assistant, user};

#[test]
fn malformed_bodies_are_a_400_on_every_route() {
    let server = Server::start([]);
    let session = format!("{SESSIONS}/{}", server.api.create_session(json!({})));
    let deep = format!(r#"{{"input": {}{}}}"#, "[".repeat(5000), "]".repeat(5000));
    let below =
        ["chat", "chat/stream", "fork", "model"].map(|action| format!("{session}/{action}"));
    for path in
        [CHAT, RESPONSES, RUNS, SESSIONS].into_iter().chain(below.iter().map(String::as_str))
    {
        for body in [
            &b"{"[..],
            b"[]",
            b"null",
            b"{} {}",
            b"{\"input\": \"\xff\"}",
            br#"{"input": "\ud800"}"#,
        ] {
            server.api.send("POST", path, body).refused(400, None);
        }
        let error = server.api.send("POST", path, deep.as_bytes()).refused(400, None);
        assert!(error["param"].as_str().unwrap().starts_with("input[0]"), "{error}");
    }
    assert_eq!(server.model.request_count(), 0);
}

#[test]
fn a_mistyped_field_is_named() {
    let server = Server::start([]);
    let hi = [user("hi")];
    for (path, body, field) in [
        (CHAT, json!({}), "messages"),
        (CHAT, json!({"messages": "hi"}), "messages"),
        (CHAT, json!({"messages": []}), "messages"),
        (CHAT, json!({"messages": [user(" ")]}), "messages"),
        (CHAT, json!({"messages": [user("hi"), 7]}), "messages[1]"),
        (CHAT, json!({"messages": [{"role": 1, "content": "hi"}]}), "messages[0].role"),
        (CHAT, json!({"messages": [{"role": "user", "content": 7}]}), "messages[0].content"),
        (CHAT, json!({"messages": hi, "stream": []}), "stream"),
        (CHAT, json!({"messages": hi, "model": 7}), "model"),
        (CHAT, json!({"messages": hi, "model": "m".repeat(1000)}), "model"),
        (CHAT, json!({"messages": hi, "model_options": {"fast": "very"}}), "model_options.fast"),
        (RESPONSES, json!({}), "input"),
        (RESPONSES, json!({"input": {}}), "input"),
        (RESPONSES, json!({"input": "hi", "instructions": 7}), "instructions"),
        (RESPONSES, json!({"input": "hi", "conversation_history": "none"}), "conversation_history"),
        (RESPONSES, json!({"input": "hi", "conversation": {"id": 7}}), "conversation"),
        (RESPONSES, json!({"input": "hi", "reasoning": {"effort": 7}}), "reasoning.effort"),
        (RESPONSES, json!({"input": "hi", "reasoning": [true, "high"]}), "reasoning"),
        (RESPONSES, json!({"input": "hi", "conversation": ["name"]}), "conversation"),
        (RUNS, json!({"input": "hi", "model_options": ["high", null, null]}), "model_options"),
        (
            RUNS,
            json!({"input": "hi", "model_options": {"reasoning": [true, "high"]}}),
            "model_options.reasoning",
        ),
        (RUNS, json!({"input": ""}), "input"),
        (RUNS, json!({"input": "hi", "run_budget": 0}), "run_budget"),
        (RUNS, json!({"input": "hi", "conversation_history": [7]}), "conversation_history[0]"),
        (RUNS, json!({"input": "hi", "session_id": "../up"}), "session_id"),
        (RUNS, json!({"input": "hi", "run_budget": "soon"}), "run_budget"),
        (RUNS, json!({"input": "hi", "run_budget": -1}), "run_budget"),
        (RUNS, json!({"input": "hi", "run_budget": 1e300}), "run_budget"),
        (RUNS, json!({"input": "hi", "cwd": "relative"}), "cwd"),
    ] {
        let error = server.api.post(path, body.clone()).expect(400)["error"].take();
        assert_eq!(error["param"], field, "{body}: {error}");
    }
    let file = json!({"role": "user", "content": [{"type": "file", "file": {}}]});
    let error = server
        .api
        .post(CHAT, json!({"messages": [user("hi"), file]}))
        .refused(400, "unsupported_content_type");
    assert_eq!(error["param"], "messages[1].content");

    for (header, value) in [
        ("X-Hermes-Session-Id", "a/b"),
        ("X-Hermes-Session-Id", &"i".repeat(257)),
        ("X-Hermes-Session-Key", &"k".repeat(257)),
        ("X-Hermes-Control-Events", "maybe"),
        ("X-Hermes-Session-Key", "tab\tinside"),
    ] {
        assert_eq!(server.api.with(header, value).chat("hi").expect(400)["error"]["param"], header);
    }
    server.api.get(&format!("{RUNS}/%ff")).expect(400);
    server.api.get(&format!("{RUNS}/%00")).refused(404, "run_not_found");
    assert_eq!(server.model.request_count(), 0);
}

#[test]
fn megabytes_of_history_arrive_whole_up_to_the_limit() {
    let server = Server::echoing("  context_length: 4000000\n");
    let long = "word ".repeat(600_000) + "end";
    let reply = server
        .api
        .post(CHAT, json!({"messages": [user(&long), assistant("noted"), user("hi")]}))
        .ok();
    assert_eq!(reply["choices"][0]["message"]["content"], "re: hi");
    assert!(server.model.last_request().texts("user")[0] == long);

    // Like most clients, this one sends all of its body before it reads.
    let oversized = vec![b' '; 10_000_001];
    server.api.send("POST", CHAT, &oversized).refused(413, "body_too_large");
    let chunked =
        [format!("{:x}\r\n", oversized.len()).as_bytes(), &oversized, b"\r\n0\r\n\r\n"].concat();
    server
        .api
        .with("Transfer-Encoding", "chunked")
        .send("POST", CHAT, &chunked)
        .refused(413, "body_too_large");
}

#[test]
fn a_body_of_countless_tiny_values_is_refused_before_it_is_built() {
    let server = Server::echoing("");
    let zeros = "0,".repeat(300_000);
    let wide = format!(r#"{{"input": "hi", "extra": [{zeros}0]}}"#);
    server.api.send("POST", RUNS, wide.as_bytes()).refused(413, "body_too_large");
    server.api.submit(json!({"input": "hi", "extra": zeros}));
}

#[test]
fn slow_connections_starve_neither_health_nor_the_control_socket() {
    let home = Home::new();
    let api = Client::new(&home.enable_api());
    let plain = home.command("hermesd");
    let mut limited = Command::new("/bin/sh");
    limited.env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    limited.args(["-c", "ulimit -n 128 && exec \"$0\""]).arg(program("hermesd"));
    let daemon = Daemon::start(limited);

    let slow: Vec<_> = (0..300).map(|_| api.raw(b"GET /health HTTP/1.1\r\nHo")).collect();
    assert_eq!(api.get("/health").ok()["status"], "ok");
    api.get(SESSIONS).ok();
    assert_eq!(home.ctl(["config", "get", "terminal.backend"]).ok().trim(), "local");
    assert!(!daemon.log().contains("Too many open files"));
    drop(slow);
}
