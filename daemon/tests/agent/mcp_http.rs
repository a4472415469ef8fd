//! Streamable HTTP, against a small server whose sessions expire.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use hermes_test_support::{Home, ScriptedModel, Step};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::mcp::{call, listed, results};
use super::{ask, ask_again, home_with};

const TOKEN: &str = "made-up-docs-token";
const IN_THE_ADDRESS: &str = "made-up-path-token";

/// A session ends with its first tool call, which answers with the session's number.
fn answer(session: &AtomicUsize, headers: &HeaderMap, request: &Value) -> Response {
    let has = |name: &str, value: &str| headers.get(name).is_some_and(|sent| sent == value);
    let current = session.load(SeqCst).to_string();
    let result = match request["method"].as_str().unwrap() {
        _ if !has("authorization", &format!("Bearer {TOKEN}")) => {
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]).into_response();
        }
        "initialize" => json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}},
            "serverInfo": {"name": "t", "version": "1"}}),
        _ if !has("mcp-session-id", &current) => return StatusCode::NOT_FOUND.into_response(),
        "tools/list" => json!({"tools": [{"name": "session", "inputSchema": {"type": "object"}}]}),
        "tools/call" => {
            json!({"content": [{"type": "text", "text": session.fetch_add(1, SeqCst).to_string()}]})
        }
        _ => return StatusCode::ACCEPTED.into_response(),
    };
    let reply = json!({"jsonrpc": "2.0", "id": request["id"], "result": result});
    ([("mcp-session-id", current)], Json(reply)).into_response()
}

/// The server lasts as long as the runtime.
fn add_server(home: &Home) -> Runtime {
    let (runtime, session) = (Runtime::new().unwrap(), Arc::new(AtomicUsize::new(1)));
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}/{IN_THE_ADDRESS}/mcp", listener.local_addr().unwrap());
    let handler = move |headers: HeaderMap, Json(request): Json<Value>| async move {
        answer(&session, &headers, &request)
    };
    let router = Router::new().route("/{token}/mcp", axum::routing::post(handler));
    runtime.spawn(axum::serve(listener, router).into_future());
    let entry =
        format!("    url: {url}\n    headers:\n      Authorization: Bearer ${{DOCS_TOKEN}}\n");
    home.append("config.yaml", &format!("mcp_servers:\n  t:\n{entry}"));
    runtime
}

#[test]
fn an_expired_session_is_reopened_and_no_failure_shows_the_address() {
    let model = ScriptedModel::start([call("session"), call("session"), Step::text("ok")]);
    let home = home_with(&model, "");
    let server = add_server(&home);
    let daemon = home.start();
    let refused = listed(&home);
    assert!(refused["error"].as_str().unwrap().contains("headers.Authorization"), "{refused}");

    home.ctl(["config", "set", "DOCS_TOKEN", TOKEN]).ok();
    ask(&home, "go").ok();
    assert_eq!(results(&model), [json!({"result": "1"}), json!({"result": "2"})]);

    drop(server);
    model.push([call("session"), call("session"), Step::text("ok")]);
    ask_again(&home, "more").ok();
    assert!(model.last_tool_result().contains("Connection refused"), "{:?}", results(&model));
    assert!(!model.last_request().contains(IN_THE_ADDRESS));
    assert!(!format!("{}{}", listed(&home), daemon.log()).contains(IN_THE_ADDRESS));
}
