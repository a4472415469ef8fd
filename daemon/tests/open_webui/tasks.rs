//! Requests for titles, tags and the like.

use hermes_test_support::Step;
use serde_json::json;

use crate::http::client::assert_has;
use crate::http::server::{CHAT, RESPONSES, RUNS, SESSIONS, Server, user};

const TITLE: &str = "### Task:\nName it.\n<chat_history>\nUSER: zebras\n</chat_history>";

#[test]
fn a_task_is_one_call_of_the_model_alone_and_leaves_a_run_but_no_session() {
    let server =
        Server::echoing("agent: {system_prompt: Operator}\napi_server: {task_model: small}\n");
    server.api.chat(TITLE).ok();
    server.api.post(RESPONSES, json!({"input": TITLE})).ok();
    server.api.with("X-Hermes-Task", "title_generation").chat_stream("My own template").frames();
    let requests = server.model.take_requests();
    assert_eq!(requests.len(), 3);
    for request in requests {
        assert!(request.tool_names().is_empty() && request.system().is_empty());
        assert_eq!(request.model(), "small");
    }

    assert_eq!(server.api.get(SESSIONS).ok()["data"], json!([]));
    assert_eq!(server.home.ctl(["sessions", "list", "--json"]).json(), json!([]));
    let run = json!({"status": "completed", "source": "client_task"});
    assert_has(&server.home.ctl(["runs", "list", "--json"]).json(), json!([run, run, run]));
    server.model.push([Step::call("session_search", json!({"query": "zebras"}))]);
    server.api.chat("search").ok();
    assert!(!server.model.last_tool_result().contains("chat_history"));
}

#[test]
fn a_task_runs_no_tool_even_if_the_model_asks_for_one() {
    let server = Server::start([Step::terminal("touch marker")]);
    server.api.chat(TITLE).text();
    assert_eq!(server.model.request_count(), 1);
    assert!(!server.home.user_dir().join("marker").exists());
}

#[test]
fn a_users_own_message_is_never_taken_for_a_task() {
    let server = Server::echoing("");
    let attached =
        "### Task:\nAnswer.\n<context>\n<chat_history>\n</chat_history>\n</context>\nWhy?";
    server.api.chat(attached).ok();
    server.api.chat_stream(TITLE).frames();
    server.api.post(CHAT, json!({"messages": [user("Hello"), user(TITLE)]})).ok();
    server.api.with("X-Hermes-Session-Id", "mine").chat(TITLE).ok();
    server.api.with("X-Hermes-Task", "").chat("Hello").ok();
    assert!(server.model.requests().iter().all(|request| !request.tool_names().is_empty()));
    assert_eq!(server.api.get(RUNS).ok()["data"].as_array().unwrap().len(), 5);
}
