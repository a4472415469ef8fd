//! `X-Hermes-Ignored` names the request fields that had no effect.

use serde_json::{Value, json};

use super::server::{CHAT, RESPONSES, RUNS, SESSIONS, Server, user};

#[test]
fn fields_with_no_effect_are_named_and_no_others() {
    let server = Server::echoing("");
    let ignored = |path: &str, body: Value| {
        let reply = server.api.post(path, body);
        assert!(reply.status < 300, "{}", reply.text());
        reply.header("X-Hermes-Ignored").map(str::to_owned)
    };
    let hi = [user("hi")];
    let effective = json!({
        "messages": hi,
        "model": "hermes-agent",
        "model_options": {"reasoning": {"effort": "low"}},
        "tool_choice": "auto",
        "stop": null,
    });
    assert_eq!(ignored(CHAT, effective), None);
    for (path, body, names) in [
        (CHAT, json!({"messages": hi, "stream": true, "n": 2, "tools": []}), "n, tools"),
        (CHAT, json!({"messages": hi, "tool_choice": "required"}), "tool_choice"),
        (RESPONSES, json!({"input": "hi", "reasoning": {"summary": "x"}}), "reasoning.summary"),
        (RUNS, json!({"input": "hi", "model_options": {"top_p": 1}}), "model_options.top_p"),
        (RUNS, json!({"input": "hi", "reasoning_effort": "huge"}), "reasoning_effort"),
        (SESSIONS, json!({"a\r\nSet-Cookie: é,": 1}), "a??Set-Cookie:???"),
    ] {
        assert_eq!(ignored(path, body).as_deref(), Some(names));
    }
    let many = (0..1000).map(|index| (format!("{index:0200}"), index)).collect();
    let names = ignored(SESSIONS, many).unwrap();
    assert!(names.len() < 2048 && names.ends_with(", ..."), "{names}");
}
