//! Lists of what a profile offers: features, models, skills and toolsets.

use std::sync::LazyLock;

use axum::Json;
use hermes_config::Snapshot;
use hermes_config::keys::api;
use hermes_runs::{IDEMPOTENCY_LIFETIME, Platform, model_routes};
use serde_json::{Map, Value, json};

use crate::http::error::Result;
use crate::http::extract::{Caller, Query};
use crate::http::turn::{SESSION_ID, SESSION_KEY};
use crate::http::wire::merged;

const FEATURES: &str = "chat_completions chat_completions_streaming responses_api \
    responses_streaming run_submission run_status run_events_sse run_stop run_steer \
    run_approval_response tool_progress_events approval_events session_resources model_options \
    session_chat session_chat_streaming session_fork session_model_lock reasoning_streaming \
    skills_api";
const MISSING_FEATURES: &str =
    "admin_config_rw jobs_admin memory_write_api audio_api realtime_voice";

pub fn features(snapshot: &Snapshot) -> Value {
    let flags = |names: &'static str, on: bool| {
        names.split(' ').map(move |name| (name.to_owned(), on.into()))
    };
    let fixed: Map<_, _> = flags(FEATURES, true).chain(flags(MISSING_FEATURES, false)).collect();
    merged(
        fixed.into(),
        json!({
            "cors": !snapshot.get(&api::CORS_ORIGINS).is_empty(),
            "session_continuity_header": SESSION_ID,
            "session_key_header": SESSION_KEY,
            "runs_idempotency": {
                "supported": true,
                "durable": true,
                "retention_seconds": IDEMPOTENCY_LIFETIME.as_secs(),
            },
        }),
    )
}

/// The alias and the model routes. `/api/model/options` has the providers' own models.
#[utoipa::path(
    get,
    path = "/v1/models",
    responses((status = 200, description = "An OpenAI model list", body = Object))
)]
pub async fn models(caller: Caller) -> Json<Value> {
    static CREATED: LazyLock<i64> = LazyLock::new(|| jiff::Timestamp::now().as_second());
    let entry = |id: &str, root: &str, parent: Option<&str>| {
        json!({
            "id": id,
            "object": "model",
            "created": *CREATED,
            "owned_by": "hermes",
            "permission": [],
            "root": root,
            "parent": parent,
        })
    };
    let alias = caller.alias();
    let mut data = vec![entry(&alias, &alias, None)];
    let routes = model_routes(&caller.snapshot).into_iter().filter(|(name, _)| *name != alias);
    data.extend(routes.map(|(name, route)| entry(&name, &route.model, Some(&alias))));
    Json(json!({"object": "list", "data": data}))
}

/// Providers and their models.
#[utoipa::path(
    get,
    path = "/api/model/options",
    params(
        ("refresh" = Option<bool>, Query, description = "Ask the providers again"),
        (
            "include_unconfigured" = Option<bool>,
            Query,
            description = "List providers that have no key; true by default"
        ),
    ),
    responses((status = 200, description = "The providers, and the current choice", body = Object))
)]
pub async fn model_options(caller: Caller, query: Query) -> Result<Json<Value>> {
    let runs = caller.runs().await?;
    let mut options =
        runs.agent().models().options(&caller.snapshot, query.flag("refresh") == Some(true)).await;
    if query.flag("include_unconfigured") == Some(false) {
        options.providers.retain(|provider| provider.authenticated || provider.is_current);
    }
    Ok(Json(json!(options)))
}

/// The skills that the agent can load.
#[utoipa::path(
    get,
    path = "/v1/skills",
    responses((status = 200, description = "A list", body = Object))
)]
pub async fn skills(caller: Caller) -> Result<Json<Value>> {
    let skills =
        caller.runs().await?.agent().skills().list(&caller.snapshot, Platform::ApiServer).await;
    let data = skills.iter().map(|skill| {
        json!({
            "name": skill.name,
            "description": skill.description,
            "category": skill.category,
        })
    });
    Ok(Json(json!({"object": "list", "data": Vec::from_iter(data)})))
}

/// The toolsets, and which of them API runs get.
#[utoipa::path(
    get,
    path = "/v1/toolsets",
    responses((status = 200, description = "A list", body = Object))
)]
pub async fn toolsets(caller: Caller) -> Result<Json<Value>> {
    let toolsets = caller.runs().await?.agent().toolsets(&caller.snapshot, Platform::ApiServer);
    let data = toolsets.into_iter().map(|mut toolset| {
        toolset.tools.sort();
        json!({
            "name": toolset.name,
            "label": toolset.label,
            "description": toolset.description,
            "enabled": toolset.enabled,
            "configured": toolset.configured,
            "tools": toolset.tools,
        })
    });
    Ok(Json(json!({
        "object": "list",
        "platform": Platform::ApiServer.name(),
        "data": Vec::from_iter(data),
    })))
}
