//! Chat completions without streaming, and the sessions behind them.

use hermes_test_support::{Gate, ScriptedModel, Step};
use serde_json::json;

use super::client::{Reply, assert_has};
use super::server::{CHAT, Server, assistant, id_of, user};

#[test]
fn a_completion_has_the_openai_shape() {
    let server = Server::start([Step::reasoning("easy").and_text("PONG").usage(12, 3)]);
    let body = json!({
        "model": "hermes-agent",
        "messages": [user("ping")],
        "stream": "false",
        "temperature": 0,
        "n": 3,
    });
    let reply = server.api.post(CHAT, body).ok();
    assert_has(
        &reply,
        json!({
            "object": "chat.completion",
            "model": "hermes-agent",
            "choices": [{
                "index": 0,
                "message": {"role": "assistant", "content": "PONG", "reasoning_content": "easy"},
                "finish_reason": "stop",
            }],
            "usage": {"prompt_tokens": 12, "completion_tokens": 3, "total_tokens": 15},
        }),
    );
    assert_eq!(id_of(&reply, "id").strip_prefix("chatcmpl-").unwrap().len(), 29);
    assert!(reply["created"].is_u64() && reply.get("hermes").is_none());
}

#[test]
fn system_prompts_layer_and_tools_run_on_the_server() {
    let server = Server::echoing("");
    server.api.chat("plain").ok();
    let own_prompt = server.model.last_request().system();

    let system = |text| json!({"role": "system", "content": text});
    let messages =
        json!([system("Be a Python expert."), system("Be brief."), user("$ echo $HOME")]);
    let reply = server.api.post(CHAT, json!({"messages": messages})).ok();
    assert_eq!(reply["choices"][0]["message"], assistant("ran it"));
    let layered = server.model.last_request().system();
    assert!(
        layered.contains("Be a Python expert.\nBe brief.")
            && layered.contains(own_prompt.lines().next().unwrap())
    );
    assert!(server.model.last_tool_result().contains(server.home.user_dir().to_str().unwrap()));
}

#[test]
fn images_reach_the_model() {
    let server = Server::echoing("");
    let image = json!({
        "type": "image_url",
        "image_url": {"url": "data:image/png;base64,iVBORw0KGgo=", "detail": "low"},
    });
    let content = json!([{"type": "text", "text": "What is this?"}, image]);
    server.api.post(CHAT, json!({"messages": [{"role": "user", "content": content}]})).ok();
    assert_eq!(
        server.model.last_request().body["messages"].as_array().unwrap().last().unwrap()["content"],
        content
    );
}

#[test]
fn a_failure_is_never_an_answer() {
    let leak = format!("bad key {}", ScriptedModel::KEY);
    let server = Server::start([Step::error(401, &leak)]);
    let failed = server.api.chat("hi");
    assert_eq!(
        (failed.header("X-Hermes-Completed"), failed.header("X-Hermes-Partial")),
        (Some("false"), Some("false"))
    );
    let error = failed.refused(502, "agent_incomplete");
    assert_has(
        &error,
        json!({"type": "server_error", "hermes": {"completed": false, "failed": true}}),
    );
    assert!(!error.to_string().contains(ScriptedModel::KEY));

    server.home.ctl(["config", "unset", "model"]).ok();
    let error = server.api.chat("hi").refused(502, "agent_incomplete");
    assert!(error["message"].as_str().unwrap().contains("hermesctl"), "{error}");
}

#[test]
fn cut_off_output_says_so() {
    let server = Server::with(ScriptedModel::always(Step::text("half a").length()), "");
    let cut = server.api.chat("hi");
    assert_eq!(
        (cut.header("X-Hermes-Completed"), cut.header("X-Hermes-Partial")),
        (Some("false"), Some("true"))
    );
    let hermes = json!({
        "completed": false,
        "partial": true,
        "failed": false,
        "error_code": "output_truncated",
    });
    assert_has(&cut.ok(), json!({"choices": [{"finish_reason": "length"}], "hermes": hermes}));
}

#[test]
fn the_session_id_selects_the_transcript_and_the_key_does_not() {
    let server = Server::echoing("");
    let keyed = server.api.with("X-Hermes-Session-Key", "user:zoë");
    let named = keyed.with("X-Hermes-Session-Id", "thread-1");
    let first = named.chat("one");
    assert_eq!(
        (first.session_id().as_str(), first.header("X-Hermes-Session-Key")),
        ("thread-1", Some("user:zoë"))
    );

    named.post(CHAT, json!({"messages": [user("made up"), assistant("also"), user("two")]})).ok();
    assert_eq!(server.model.last_request().texts("user"), ["one", "two"]);

    assert_ne!(keyed.chat("three").session_id(), "thread-1");
    assert_eq!(server.model.last_request().texts("user"), ["three"]);
}

#[test]
fn resent_history_continues_its_session_with_the_tool_calls() {
    let server = Server::echoing("");
    let opening = "$ export FAVOURITE=teal; echo remembered";
    let session = server.api.chat(opening).session_id();
    let messages =
        json!({"messages": [user(opening), assistant("ran it"), user("$ echo is-$FAVOURITE")]});

    let other_user =
        server.api.with("X-Hermes-Session-Key", "someone-else").post(CHAT, messages.clone());
    assert_ne!(other_user.session_id(), session);
    assert_eq!(server.model.last_request().texts("user").len(), 2);

    assert_eq!(server.api.post(CHAT, messages).session_id(), session);
    let results = server.model.last_request().tool_results();
    assert!(results[0].contains("remembered") && results[1].contains("is-teal"), "{results:?}");
}

#[test]
fn chats_with_the_same_opening_share_nothing() {
    let server = Server::echoing("");
    let opening = "$ echo was-${MARK:-unset}-$PWD; export MARK=set; cd /usr";
    let first = server.api.chat(opening).session_id();
    let second = server.api.chat(opening).session_id();
    assert_ne!(first, second);
    let results = server.model.last_request().tool_results();
    assert!(
        results.len() == 1 && results[0].contains("was-unset") && !results[0].contains("-/usr"),
        "{results:?}"
    );
}

#[test]
fn two_turns_at_once_on_one_session_take_turns() {
    let gate = Gate::new();
    let server = Server::echoing("");
    server.model.push([Step::text("re: one").after(&gate)]);
    let session = server.api.with("X-Hermes-Session-Id", "shared");
    let first =
        session.begin("POST", CHAT, json!({"messages": [user("one")]}).to_string().as_bytes());
    server.model.wait_for_requests(1);
    let second = session.chat_stream("two");
    assert_eq!(server.api.run(&second.run_id())["status"], "queued");

    gate.open();
    Reply::read(first).ok();
    second.frames();
    assert_eq!(server.api.transcript("shared"), ["one", "re: one", "two", "re: two"]);
}
