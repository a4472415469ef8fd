//! `response_format` and `text.format`.

use hermes_test_support::{ScriptedModel, Step};
use serde_json::{Value, json};

use super::client::{assert_has, find, joined};
use super::server::{CHAT, RESPONSES, Server, user};

/// A request for an object with a whole number `n`.
fn request(path: &str, stream: bool) -> Value {
    let schema =
        json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
    let mut format = json!({"name": "Count", "strict": true, "schema": schema});
    if path == CHAT {
        let format = json!({"type": "json_schema", "json_schema": format});
        return json!({"messages": [user("count")], "response_format": format, "stream": stream});
    }
    format["type"] = "json_schema".into();
    json!({"input": "count", "text": {"format": format}, "stream": stream})
}

/// The text of the answer, and the finish reason or status.
fn answer(server: &Server, path: &str, stream: bool) -> (String, Value) {
    let reply = server.api.post(path, request(path, stream));
    assert_eq!(reply.header("X-Hermes-Ignored"), None);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    match (path, stream) {
        (CHAT, false) => {
            let choice = &reply.ok()["choices"][0];
            (text(&choice["message"]["content"]), choice["finish_reason"].clone())
        }
        (CHAT, true) => {
            let frames = reply.frames();
            let last = &frames[frames.len() - 2].data;
            assert!(last["error"].is_null(), "{last}");
            let text = joined(&frames, "", "/choices/0/delta/content");
            (text, last["choices"][0]["finish_reason"].clone())
        }
        (_, false) => {
            let response = reply.ok();
            assert_has(
                &response["text"]["format"],
                json!({"type": "json_schema", "name": "Count"}),
            );
            let message = response["output"].as_array().unwrap().last().unwrap();
            (text(&message["content"][0]["text"]), response["status"].clone())
        }
        (_, true) => {
            let frames = reply.frames();
            let status = frames.last().unwrap().data["response"]["status"].clone();
            assert!(find(&frames, "response.output_text.done")["text"].is_string());
            (joined(&frames, "response.output_text.delta", "/delta"), status)
        }
    }
}

const WAYS: [(&str, bool); 4] =
    [(CHAT, false), (CHAT, true), (RESPONSES, false), (RESPONSES, true)];

#[test]
fn the_reply_holds_the_repaired_json_and_nothing_else() {
    let server = Server::start([]);
    for (path, stream) in WAYS {
        let looking = Step::text("Looking.").and_call("terminal", json!({"command": "true"}));
        server.model.push([looking, Step::text("three"), Step::text("```json\n{\"n\": 3}\n```")]);
        let (text, end) = answer(&server, path, stream);
        assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), json!({"n": 3}));
        assert_eq!(end, if path == CHAT { "stop" } else { "completed" });
    }
}

#[test]
fn an_answer_that_cannot_be_repaired_comes_back_marked() {
    let server = Server::with(ScriptedModel::always(Step::text("three")), "");
    for (path, stream) in WAYS {
        let end = if path == CHAT { "length" } else { "incomplete" };
        assert_eq!(answer(&server, path, stream), ("three".to_owned(), json!(end)));
    }
    let reply = server.api.post(CHAT, request(CHAT, false));
    assert_eq!(reply.header("X-Hermes-Completed"), Some("false"));
    assert_has(&reply.ok()["hermes"], json!({"completed": false, "error_code": "invalid_output"}));
}

#[test]
fn json_object_asks_for_any_object_and_text_for_nothing() {
    let server = Server::start(["[1]", "{\"a\":1}", "plain", "plain"].map(Step::text));
    for (kind, content, ignored) in [
        ("json_object", "{\"a\":1}", None),
        ("text", "plain", None),
        ("grammar", "plain", Some("response_format")),
    ] {
        let body = json!({"messages": [user("hi")], "response_format": {"type": kind}});
        let reply = server.api.post(CHAT, body);
        assert_eq!(reply.header("X-Hermes-Ignored"), ignored);
        assert_eq!(reply.ok()["choices"][0]["message"]["content"], content);
    }
}

#[test]
fn a_bad_schema_is_refused_under_the_name_that_it_came_with() {
    let server = Server::start([]);
    for schema in [json!({"type": "numeral"}), json!(3)] {
        let (mut chat, mut response) = (request(CHAT, false), request(RESPONSES, false));
        chat["response_format"]["json_schema"]["schema"] = schema.clone();
        response["text"]["format"]["schema"] = schema;
        for (path, body, field) in
            [(CHAT, chat, "response_format"), (RESPONSES, response, "text.format")]
        {
            let error = server.api.post(path, body).expect(400)["error"].take();
            assert_eq!(error["param"], field);
            assert!(!error.to_string().contains("output_schema"), "{error}");
        }
    }
}
