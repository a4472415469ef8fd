//! `output_schema`.

use std::net::TcpListener;

use hermes_test_support::Step;
use serde_json::{Value, json};

use super::server;
use crate::http::client::{assert_has, find, joined};

fn schema() -> Value {
    json!({
        "type": "object",
        "properties": {"count": {"$ref": "#/$defs/count"}, "code": {"pattern": "^(?!x)"}},
        "required": ["count"],
        "$defs": {"count": {"type": "integer"}},
    })
}

#[test]
fn an_answer_is_repaired_twice_and_readers_get_only_the_last() {
    let server = server(
        [
            Step::text("Looking.").and_call("todo", json!({})),
            Step::text("Three."),
            Step::text(r#"{"count": "3", "code": "x"}"#),
            Step::chunks(["```json\n{\"count\"", ": 3}\n```"]),
        ],
        "",
    );
    let id = server.start_with(json!({"output_schema": schema()}));
    let frames = server.api.events(&id).frames();
    assert_eq!(joined(&frames, "message.delta", "/delta"), r#"{"count": 3}"#);
    let answer = json!({"output": r#"{"count": 3}"#, "output_json": {"count": 3}});
    assert_has(find(&frames, "run.completed"), answer.clone());
    assert_has(&server.api.run(&id), answer);
    let requests = server.model.requests();
    assert!(requests[0].system().contains(&schema().to_string()));
    assert!(requests[2].last_user_text().contains("not JSON"));
    let complaint = requests[3].last_user_text();
    assert!(complaint.contains("/count") && complaint.contains("/code"), "{complaint}");
}

#[test]
fn a_third_bad_answer_fails_the_run() {
    let server = server([Step::text("{}"), Step::text("{}"), Step::text("[]")], "");
    let run = server.run_until("failed", json!({"output_schema": schema()}));
    assert_has(&run, json!({"turn_exit_reason": "invalid_output", "output": "[]"}));
    assert_eq!(run.get("output_json"), None);
}

#[test]
fn a_long_parsed_answer_is_whole_in_the_last_event() {
    let numbers: Value = (0..30_000).collect();
    let server = server([Step::text(numbers.to_string())], "");
    let id = server.start_with(json!({"output_schema": {"type": "array"}}));
    assert_eq!(find(&server.api.events(&id).frames(), "run.completed")["output_json"], numbers);
}

#[test]
fn a_schema_cannot_be_broken_or_reach_outside_itself() {
    let server = server([], "");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let file = server.home.write("schema.json", "{}");
    for schema in [
        json!({"type": "text"}),
        json!({"pattern": "("}),
        json!({"$ref": "#/$defs/missing"}),
        json!({"$ref": format!("http://{}/schema", listener.local_addr().unwrap())}),
        json!({"$ref": format!("file://{}", file.display())}),
        json!({"description": "x".repeat(300_000)}),
    ] {
        server.refuses("output_schema", json!({"output_schema": schema}));
    }
    assert!(listener.accept().is_err());
}

#[test]
fn chat_takes_a_saved_file_or_the_json_itself() {
    let answer = || Step::text(r#"{"count": 1}"#);
    let server = server([answer(), answer()], "");
    let file =
        server.home.write("schema.json", format!("\u{feff}{:#}", schema()).replace('\n', "\r\n"));
    let printed =
        server.home.ctl(["chat", "-Q", "-q", "go", "--output-schema", file.to_str().unwrap()]).ok();
    assert_eq!(printed.trim(), r#"{"count": 1}"#);
    let id =
        server.home.ctl(["runs", "start", "go", "--output-schema", &schema().to_string()]).ok();
    let run = server.home.ctl(["runs", "wait", id.trim(), "--json"]).json();
    assert_eq!(run["outcome"]["output_json"], json!({"count": 1}));
    server.home.ctl(["chat", "-Q", "-q", "go", "--output-schema", "{oops"]).exits(2);
}
