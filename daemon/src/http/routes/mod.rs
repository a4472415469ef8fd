//! The routes, and the OpenAPI document that is made from them.

mod chat;
mod chat_stream;
mod discovery;
mod health;
mod response_items;
mod response_stream;
mod responses;
mod run_control;
mod run_events;
mod runs;
mod session_chat;
mod session_messages;
mod sessions;

use std::sync::LazyLock;

use axum::{Json, Router};
use http::StatusCode;
use serde_json::{Map, Value, json};
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use super::error::ErrorEnvelope;
use super::extract::Caller;

const PLATFORM: &str = "hermes-agent";

#[derive(OpenApi)]
#[openapi(
    info(title = "hermesd", description = "Every route also exists under `/p/{profile}`."),
    components(schemas(ErrorEnvelope))
)]
struct Api;

/// An operation's id is its name in `/v1/capabilities`.
fn all() -> OpenApiRouter {
    OpenApiRouter::with_openapi(Api::openapi())
        .routes(routes!(health::health))
        .routes(routes!(health::health_v1))
        .routes(routes!(health::health_detailed))
        .routes(routes!(health::metrics))
        .routes(routes!(openapi))
        .routes(routes!(capabilities))
        .routes(routes!(discovery::models))
        .routes(routes!(discovery::model_options))
        .routes(routes!(discovery::skills))
        .routes(routes!(discovery::toolsets))
        .routes(routes!(chat::chat_completions))
        .routes(routes!(responses::responses))
        .routes(routes!(responses::response, responses::response_delete))
        .routes(routes!(runs::runs))
        .routes(routes!(runs::run_status))
        .routes(routes!(run_events::run_events))
        .routes(routes!(run_control::run_stop))
        .routes(routes!(run_control::run_steer))
        .routes(routes!(run_control::run_approval))
        .routes(routes!(sessions::sessions, sessions::session_create))
        .routes(routes!(sessions::session, sessions::session_update, sessions::session_delete))
        .routes(routes!(sessions::session_fork))
        .routes(routes!(sessions::session_model_lock))
        .routes(routes!(session_messages::session_messages))
        .routes(routes!(session_chat::session_chat))
        .routes(routes!(session_chat::session_chat_stream))
}

pub(super) fn router() -> Router {
    static ROUTER: LazyLock<Router> = LazyLock::new(|| {
        Router::from(all())
            .method_not_allowed_fallback(async || {
                (StatusCode::METHOD_NOT_ALLOWED, "405: Method Not Allowed")
            })
            .fallback(async || (StatusCode::NOT_FOUND, "404: Not Found"))
            // Prepares the handlers now, instead of for each request.
            .with_state(())
    });
    ROUTER.clone()
}

/// Each operation of `document`, with its path and method.
fn operations(document: &mut Value) -> impl Iterator<Item = (&String, &String, &mut Value)> {
    let paths = document["paths"].as_object_mut().into_iter().flatten();
    paths.flat_map(|(path, item)| {
        item.as_object_mut()
            .into_iter()
            .flatten()
            .map(move |(method, operation)| (path, method, operation))
    })
}

/// This document.
#[utoipa::path(
    get,
    path = "/openapi.json",
    responses((status = 200, description = "OpenAPI 3.1", body = Object))
)]
async fn openapi(_: Caller) -> Json<Value> {
    let mut document = json!(all().into_openapi());
    document["components"]["securitySchemes"] =
        json!({"key": {"type": "http", "scheme": "bearer"}});
    let content =
        json!({"application/json": {"schema": {"$ref": "#/components/schemas/ErrorEnvelope"}}});
    for (path, _, operation) in operations(&mut document) {
        if !health::OPEN_PATHS.contains(&path.as_str()) {
            operation["security"] = json!([{"key": []}]);
            operation["responses"]["4XX"] = json!({"description": "Refused", "content": content});
            operation["responses"]["5XX"] =
                json!({"description": "Failed or unavailable", "content": content});
        }
    }
    Json(document)
}

/// What this server can do.
#[utoipa::path(
    get,
    path = "/v1/capabilities",
    responses((status = 200, description = "Features and routes", body = Object))
)]
async fn capabilities(caller: Caller) -> Json<Value> {
    static ENDPOINTS: LazyLock<Map<String, Value>> = LazyLock::new(|| {
        let endpoint = |(path, method, operation): (&String, &String, &mut Value)| {
            let name = operation["operationId"].as_str().unwrap_or_default().to_owned();
            (name, json!({"method": method.to_uppercase(), "path": path}))
        };
        operations(&mut json!(all().into_openapi())).map(endpoint).collect()
    });
    Json(json!({
        "object": "hermes.api_server.capabilities",
        "platform": PLATFORM,
        "model": caller.alias(),
        "auth": {"type": "bearer", "required": true},
        "runtime": {
            "mode": "server_agent",
            "tool_execution": "server",
            "split_runtime": false,
            "description": "Tools run where hermesd runs them, never on the client.",
        },
        "features": discovery::features(&caller.snapshot),
        "endpoints": *ENDPOINTS,
    }))
}
