//! The Responses API: items, chains, the store and the stream.

use hermes_test_support::{ScriptedModel, Step};
use serde_json::{Value, json};

use super::client::{Client, assert_has, find, joined, kinds};
use super::server::{MAX_LINE, RESPONSES, Server, assistant, id_of, user};

fn tool_turn() -> [Step; 2] {
    let command = json!({"command": "echo out"});
    [
        Step::reasoning("hm").and_text("Looking.").and_call("terminal", command),
        Step::chunks(["All ", "done"]),
    ]
}

fn stored(api: &Client, response: &Value) -> super::client::Reply {
    api.get(&format!("{RESPONSES}/{}", id_of(response, "id")))
}

#[test]
fn a_response_lists_the_turn_and_is_kept_until_deleted() {
    let mut server = Server::start(tool_turn());
    let response = server.api.post(RESPONSES, json!({"input": "go", "model": "gpt-4o"})).ok();
    assert_has(
        &response,
        json!({
            "object": "response",
            "status": "completed",
            "model": "gpt-4o",
            "usage": {"input_tokens": 20, "output_tokens": 10, "total_tokens": 30},
            "output": [
                {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}]},
                {
                    "type": "function_call",
                    "status": "completed",
                    "name": "terminal",
                    "arguments": r#"{"command":"echo out"}"#,
                },
                {"type": "function_call_output", "call_id": response["output"][1]["call_id"]},
                {
                    "type": "message",
                    "role": "assistant",
                    "content": [{"type": "output_text", "text": "All done"}],
                },
            ],
        }),
    );
    assert!(id_of(&response["output"][2], "output").contains("out"));
    assert_eq!(id_of(&response, "id").strip_prefix("resp_").unwrap().len(), 28);

    server.restart();
    assert_eq!(stored(&server.api, &response).ok(), response);
    let path = format!("{RESPONSES}/{}", id_of(&response, "id"));
    assert_eq!(
        server.api.delete(&path).ok(),
        json!({"id": response["id"], "object": "response", "deleted": true})
    );
    assert_eq!([server.api.get(&path).status, server.api.delete(&path).status], [404, 404]);
}

#[test]
fn five_chained_turns_store_ten_messages() {
    let mut server = Server::echoing("");
    for by_name in [false, true] {
        let (mut previous, mut session) = (Value::Null, String::new());
        for turn in 0..5 {
            let mut body = json!({
                "input": format!("turn {turn}"),
                "instructions": (turn == 0).then_some("Rhyme."),
            });
            body[if by_name { "conversation" } else { "previous_response_id" }] =
                if by_name { "poems".into() } else { previous };
            let reply = server.api.post(RESPONSES, body);
            session = reply.session_id();
            let mut response = reply.ok();
            assert_has(
                &response["output"],
                json!([{"content": [{"text": format!("re: turn {turn}")}]}]),
            );
            previous = response["id"].take();
            if turn == 2 {
                server.restart();
            }
        }
        assert_eq!(server.api.transcript(&session).len(), 10);
        assert_eq!(server.model.last_request().texts("user").len(), 5);
        assert!(server.model.last_request().system().contains("Rhyme."));
    }
}

#[test]
fn openai_s_spellings_of_conversation_and_reasoning_work() {
    let server = Server::echoing("");
    server.api.post(RESPONSES, json!({"input": "one", "conversation": "notes"})).ok();
    let body =
        json!({"input": "two", "conversation": {"id": "notes"}, "reasoning": {"effort": "high"}});
    server.api.post(RESPONSES, body).ok();
    let request = server.model.last_request();
    assert_eq!(request.texts("user"), ["one", "two"]);
    assert_eq!(request.body["reasoning_effort"], "high");
}

#[test]
fn a_chain_keeps_tool_calls_and_resent_history_is_not_doubled() {
    let server = Server::echoing("");
    let first = server.api.post(RESPONSES, json!({"input": "$ echo kept"}));
    let session = first.session_id();
    let input = [user("$ echo kept"), assistant("ran it"), user("next")];
    let second = server
        .api
        .post(RESPONSES, json!({"input": input, "previous_response_id": first.ok()["id"]}));
    assert_eq!(second.session_id(), session);
    assert_eq!(server.model.last_request().texts("user"), ["$ echo kept", "next"]);
    assert!(server.model.last_tool_result().contains("kept"));
}

#[test]
fn continuing_from_an_older_response_leaves_out_what_came_after() {
    let server = Server::echoing("");
    let first = server.api.post(RESPONSES, json!({"input": "one"})).ok();
    for branch in ["left", "right"] {
        server
            .api
            .post(RESPONSES, json!({"input": branch, "previous_response_id": first["id"]}))
            .ok();
        assert_eq!(server.model.last_request().texts("user"), ["one", branch]);
    }
}

#[test]
fn chains_that_cannot_be_followed_are_refused() {
    let server = Server::echoing("");
    let unstored = server.api.post(RESPONSES, json!({"input": "hi", "store": false})).ok();
    assert_eq!(stored(&server.api, &unstored).status, 404);
    let mut body = json!({"input": "hi", "previous_response_id": unstored["id"]});
    assert_eq!(server.api.post(RESPONSES, body.clone()).status, 404);
    body["conversation"] = "both".into();
    server.api.post(RESPONSES, body).refused(400, None);
}

#[test]
fn the_least_recently_used_response_goes_first() {
    let server = Server::echoing("");
    server.set("runs.max_stored_responses", "2");
    let respond = || server.api.post(RESPONSES, json!({"input": "hi"})).ok();
    let (first, second) = (respond(), respond());
    stored(&server.api, &first).ok();
    let third = respond();
    assert_eq!(
        [first, second, third].map(|response| stored(&server.api, &response).status),
        [200, 404, 200]
    );
}

#[test]
fn the_stream_opens_and_closes_every_item_in_order() {
    let server = Server::start(tool_turn());
    let frames = server.api.post(RESPONSES, json!({"input": "go", "stream": true})).frames();
    for (number, frame) in frames.iter().enumerate() {
        assert_has(&frame.data, json!({"type": frame.name, "sequence_number": number}));
    }
    let (added, done) = ("output_item.added", "output_item.done");
    let message = [
        added,
        "content_part.added",
        "output_text.delta",
        "output_text.done",
        "content_part.done",
        done,
    ];
    let expected = [
        &["created", "in_progress"][..],
        &[
            added,
            "reasoning_summary_part.added",
            "reasoning_summary_text.delta",
            "reasoning_summary_text.done",
            "reasoning_summary_part.done",
            done,
        ],
        &message,
        &[added, done, added, done],
        &message,
        &["completed"],
    ];
    assert_eq!(
        kinds(&frames),
        expected.concat().iter().map(|kind| format!("response.{kind}")).collect::<Vec<_>>()
    );

    let items = frames.iter().filter(|frame| frame.kind() == "response.output_item.done");
    assert_has(
        &items.map(|frame| frame.data.clone()).collect(),
        json!([
            {"output_index": 0, "item": {"type": "reasoning"}},
            {"output_index": 1, "item": {"phase": "commentary", "content": [{"text": "Looking."}]}},
            {"output_index": 2, "item": {"type": "function_call", "status": "completed"}},
            {"output_index": 3, "item": {"output": [{"type": "input_text"}]}},
            {"output_index": 4, "item": {"status": "completed", "content": [{"text": "All done"}]}},
        ]),
    );
    assert_eq!(joined(&frames, "response.output_text.delta", "/delta"), "Looking.All done");
    let response = &find(&frames, "response.completed")["response"];
    assert_eq!(stored(&server.api, response).ok()["output"][3], response["output"][3]);
}

#[test]
fn a_megabyte_of_tool_traffic_is_abridged_on_the_stream_and_stored_whole() {
    let content = "é".repeat(500_000);
    let model = ScriptedModel::always(Step::text("done"));
    let server = Server::with(model, "tool_output:\n  max_bytes: 2000000\n");
    server.model.push([
        Step::call(
            "write_file",
            json!({"path": server.home.project().join("big"), "content": content}),
        ),
        Step::terminal("head -c 1000000 /dev/zero | tr '\\0' x | fold -w 1000"),
    ]);
    server.set("model.context_length", "4000000");
    let frames = server.api.post(RESPONSES, json!({"input": "go", "stream": true})).frames();
    assert!(frames.iter().all(|frame| frame.width <= MAX_LINE));
    for item in frames
        .iter()
        .map(|frame| &frame.data["item"])
        .filter(|item| item["type"] == "function_call")
    {
        serde_json::from_str::<Value>(&id_of(item, "arguments")).unwrap();
    }

    let whole = stored(&server.api, &find(&frames, "response.completed")["response"]).ok();
    assert!(id_of(&whole["output"][0], "arguments").contains(&content));
    let output = id_of(&whole["output"][3]["output"][0], "text");
    assert!(
        output.len() > 1_000_000 && output == server.model.last_tool_result(),
        "{}",
        output.len()
    );
}

#[test]
fn failures_and_cut_offs_are_not_completed_responses() {
    let server = Server::with(ScriptedModel::always(Step::text("half").length()), "");
    server.model.push([Step::error(401, "no entry"), Step::error(401, "no entry")]);
    let ask = |stream| server.api.post(RESPONSES, json!({"input": "hi", "stream": stream}));
    ask(false).refused(502, "agent_incomplete");
    let frames = ask(true).frames();
    let failed = &find(&frames, "response.failed")["response"];
    assert_has(
        failed,
        json!({"status": "failed", "output": [], "error": {"type": "server_error"}}),
    );
    assert_eq!(&stored(&server.api, failed).ok(), failed);

    let cut_off =
        json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}});
    assert_has(&ask(false).ok(), cut_off.clone());
    assert_has(&find(&ask(true).frames(), "response.incomplete")["response"], cut_off);
}

#[test]
fn a_stream_that_its_client_leaves_is_stored_as_incomplete() {
    let server = Server::start([Step::text("so far").and_hang()]);
    let mut stream = server.api.post(RESPONSES, json!({"input": "hi", "stream": true}));
    let response = stream.until("response.created").data["response"].take();
    stream.until("response.output_text.delta");
    assert_eq!(stored(&server.api, &response).ok()["status"], "in_progress");

    let run = stream.run_id();
    drop(stream);
    server.api.wait_for_status(&run, "cancelled");
    assert_has(
        &stored(&server.api, &response).ok(),
        json!({"status": "incomplete", "output": [{"content": [{"text": "so far"}]}]}),
    );
}
