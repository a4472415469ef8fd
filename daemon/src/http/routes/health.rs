//! Liveness, readiness and metrics.

use axum::Json;
use axum::response::IntoResponse;
use hermes_proto::VERSION;
use hermes_runs::Check;
use serde::Serialize;
use serde_json::{Map, Value, json};
use utoipa::ToSchema;

use super::PLATFORM;
use crate::http::error::Result;
use crate::http::extract::Caller;

/// The routes that need no key.
pub const OPEN_PATHS: [&str; 2] = ["/health", "/v1/health"];

#[derive(Serialize, ToSchema)]
pub struct Health {
    status: &'static str,
    platform: &'static str,
    version: &'static str,
}

/// Liveness only: it says nothing about the model.
#[utoipa::path(
    get,
    path = "/health",
    responses((status = 200, description = "The daemon is up", body = Health))
)]
pub async fn health() -> Json<Health> {
    Json(Health { status: "ok", platform: PLATFORM, version: VERSION })
}

/// The same as `/health`.
#[utoipa::path(
    get,
    path = "/v1/health",
    responses((status = 200, description = "The daemon is up", body = Health))
)]
pub async fn health_v1() -> Json<Health> {
    health().await
}

/// Readiness. The reply is 200 when degraded too: read its `status`.
#[utoipa::path(
    get,
    path = "/health/detailed",
    responses((status = 200, description = "Each check", body = Object))
)]
pub async fn health_detailed(caller: Caller) -> Result<Json<Value>> {
    let readiness = caller.runtime.readiness(Some(caller.snapshot.profile())).await?;
    let (status, active) = (status_word(readiness.is_ok()), readiness.active_runs);
    let is_draining = caller.runtime.is_draining();
    let state = if is_draining { "draining" } else { "running" };
    let mut checks: Map<_, _> = readiness.checks.into_iter().map(check_entry).collect();
    checks.insert(
        "gateway".into(),
        json!({"status": "ok", "state": state, "connected_platforms": 1, "platforms": 1}),
    );
    let today = caller.runs().await.ok().map(|runs| runs.today()).map(|today| {
        json!({
            "day": today.day,
            "requests": today.requests,
            "messages": today.messages,
            "tokens": today.tokens,
            "latency_p95_ms": today.latency_p95_ms,
        })
    });
    let now = jiff::Timestamp::now().to_string();
    Ok(Json(json!({
        "status": status,
        "readiness": {"status": status, "checks": checks},
        "platform": PLATFORM,
        "version": VERSION,
        "gateway_state": state,
        "platforms": {"api_server": {"state": "connected"}},
        "api_server": {"state": "connected", "active_runs": active},
        "active_agents": active,
        "gateway_busy": active > 0,
        "gateway_drainable": !is_draining,
        "exit_reason": null,
        "updated_at": now,
        "last_heartbeat": now,
        "metrics_today": today,
        "pid": std::process::id(),
    })))
}

fn status_word(ok: bool) -> &'static str {
    if ok { "ok" } else { "degraded" }
}

/// A check's `cause` is left out: it can hold paths and a provider's words.
fn check_entry(Check { name, ok, detail, mut facts, .. }: Check) -> (String, Value) {
    let status = if name == "session_store" && !ok { "unavailable" } else { status_word(ok) };
    facts.insert("status".into(), status.into());
    facts.extend(detail.map(|detail| ("detail".into(), detail.into())));
    (name.to_owned(), facts.into())
}

/// The profile's counters since the daemon started.
#[utoipa::path(
    get,
    path = "/metrics",
    responses((
        status = 200,
        description = "OpenMetrics",
        body = String,
        content_type = "application/openmetrics-text",
    ))
)]
pub async fn metrics(caller: Caller) -> Result<impl IntoResponse> {
    let content_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([("content-type", content_type)], caller.runs().await?.metrics()))
}
