//! Listing, creating, changing, forking and deleting sessions.

use axum::Json;
use hermes_runs::{ModelRequest, NewSession, Platform, Session, SessionFilter, SessionPatch, Time};
use http::StatusCode;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::http::body::{JsonBody, Payload};
use crate::http::decode::{flag, given};
use crate::http::error::{ApiError, Result};
use crate::http::extract::{Caller, Id, Query};
use crate::http::text::clip;
use crate::http::turn_fields::{ModelFields, present};
use crate::http::wire::{Deleted, ModelRuntime};

const DEFAULT_PAGE: u32 = 50;
const MAX_PAGE: u32 = 200;

const CODES: [(&str, &str); 9] = [
    ("id", "invalid_session_id"),
    ("session_id", "invalid_session_id"),
    ("title", "invalid_title"),
    ("system_prompt", "invalid_system_prompt"),
    ("end_reason", "invalid_session_field"),
    ("pinned", "invalid_session_field"),
    ("archived", "invalid_session_field"),
    ("hidden", "invalid_session_field"),
    ("unread", "invalid_session_field"),
];

fn coded(error: ApiError) -> ApiError {
    error.code_by_field(&CODES)
}

#[derive(Serialize, ToSchema)]
struct SessionObject {
    id: String,
    source: String,
    /// Always null.
    user_id: Option<String>,
    model: Option<String>,
    title: Option<String>,
    started_at: f64,
    ended_at: Option<f64>,
    end_reason: Option<String>,
    last_active: f64,
    preview: Option<String>,
    message_count: i64,
    tool_call_count: i64,
    api_call_count: i64,
    input_tokens: i64,
    output_tokens: i64,
    cache_read_tokens: i64,
    cache_write_tokens: i64,
    reasoning_tokens: i64,
    /// Always null: prices are not known.
    estimated_cost_usd: Option<f64>,
    /// Always null.
    actual_cost_usd: Option<f64>,
    parent_session_id: Option<String>,
    has_system_prompt: bool,
    has_model_config: bool,
    pinned: bool,
    archived: bool,
    hidden: bool,
    unread: bool,
    is_internal_child: bool,
}

impl From<Session> for SessionObject {
    fn from(session: Session) -> Self {
        Self {
            id: session.id.into(),
            source: session.source,
            user_id: None,
            model: session.model,
            title: session.title,
            started_at: session.started_at.seconds(),
            ended_at: session.ended_at.map(Time::seconds),
            end_reason: session.end_reason,
            last_active: session.last_active.seconds(),
            preview: session.preview,
            message_count: session.message_count,
            tool_call_count: session.totals.tool_calls,
            api_call_count: session.totals.api_calls,
            input_tokens: session.totals.input_tokens,
            output_tokens: session.totals.output_tokens,
            cache_read_tokens: session.totals.cache_read_tokens,
            cache_write_tokens: session.totals.cache_write_tokens,
            reasoning_tokens: session.totals.reasoning_tokens,
            estimated_cost_usd: None,
            actual_cost_usd: None,
            parent_session_id: session.parent_id.map(Into::into),
            has_system_prompt: session.system_prompt.is_some(),
            has_model_config: !session.model_config.is_null(),
            pinned: session.pinned,
            archived: session.archived,
            hidden: session.hidden,
            unread: session.unread,
            is_internal_child: false,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct SessionReply {
    object: &'static str,
    session: SessionObject,
}

fn reply(session: Session) -> Json<SessionReply> {
    Json(SessionReply { object: "hermes.session", session: session.into() })
}

#[derive(Serialize, ToSchema)]
pub struct SessionList {
    object: &'static str,
    data: Vec<SessionObject>,
    limit: u32,
    offset: u32,
    /// The page is full.
    has_more: bool,
}

/// Sessions, the most recently active first.
#[utoipa::path(
    get,
    path = "/api/sessions",
    params(
        ("limit" = Option<u32>, Query, description = "50 by default, 200 at most"),
        ("offset" = Option<u32>, Query),
        (
            "after" = Option<String>,
            Query,
            description = "Lists by id, from after this one; empty for the first page"
        ),
        ("source" = Option<String>, Query),
        ("title" = Option<String>, Query, description = "The exact title"),
        ("include_archived" = Option<bool>, Query),
        ("include_hidden" = Option<bool>, Query),
    ),
    responses((status = 200, description = "A page", body = SessionList))
)]
pub async fn sessions(caller: Caller, query: Query) -> Result<Json<SessionList>> {
    let number = |name| query.number::<u32>(name).ok().flatten();
    // An empty page is always full, so a client that pages would never finish.
    let limit = number("limit").filter(|&limit| limit > 0).unwrap_or(DEFAULT_PAGE).min(MAX_PAGE);
    let offset = number("offset").unwrap_or(0);
    let filter = SessionFilter {
        after: query.given("after").map(str::to_owned),
        source: query.text("source").map(str::to_owned),
        title: query.text("title").map(str::to_owned),
        include_archived: query.flag("include_archived") == Some(true),
        include_hidden: query.flag("include_hidden") == Some(true),
        limit,
        offset,
        ..SessionFilter::default()
    };
    let data: Vec<_> =
        caller.runs().await?.sessions().list(filter).await?.into_iter().map(Into::into).collect();
    Ok(Json(SessionList {
        object: "list",
        has_more: data.len() == limit as usize,
        data,
        limit,
        offset,
    }))
}

#[derive(Deserialize, ToSchema)]
struct NewSessionRequest {
    id: Option<String>,
    /// The same as `id`.
    session_id: Option<String>,
    /// Unique, and 100 characters at most.
    title: Option<String>,
    /// Added to the agent's own prompt in each turn.
    system_prompt: Option<String>,
    source: Option<String>,
    /// Holds the session to `model`, with no fallback.
    #[serde(default, deserialize_with = "flag")]
    require_model_lock: Option<bool>,
    #[serde(flatten)]
    model: ModelFields,
}

impl Payload for NewSessionRequest {
    fn check(body: &Value) -> Result<()> {
        ModelFields::check(body)
    }

    fn ineffective(&self) -> Vec<&'static str> {
        self.model.ineffective()
    }
}

/// Creates an empty session.
#[utoipa::path(
    post,
    path = "/api/sessions",
    request_body = NewSessionRequest,
    responses((status = 201, description = "Created", body = SessionReply))
)]
pub async fn session_create(
    caller: Caller,
    body: JsonBody,
) -> Result<(StatusCode, Json<SessionReply>)> {
    let (request, _body) = body.read::<NewSessionRequest>().await.map_err(coded)?;
    let new = NewSession {
        id: present(request.id).or(present(request.session_id)),
        title: request.title,
        system_prompt: request.system_prompt,
        source: present(request.source),
        model: ModelRequest {
            lock: request.require_model_lock == Some(true),
            ..request.model.into()
        },
    };
    Ok((
        StatusCode::CREATED,
        reply(caller.runs().await?.sessions().create(Platform::ApiServer, new).await?),
    ))
}

/// One session.
#[utoipa::path(
    get,
    path = "/api/sessions/{session_id}",
    params(("session_id" = String, Path)),
    responses((status = 200, description = "The session", body = SessionReply))
)]
pub async fn session(caller: Caller, Id(id): Id) -> Result<Json<SessionReply>> {
    Ok(reply(caller.runs().await?.sessions().get(&id).await?))
}

/// Null clears `title` and `end_reason`. Other fields are refused.
#[derive(Deserialize, ToSchema)]
struct SessionChanges {
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>)]
    title: Option<Option<String>>,
    #[serde(default, deserialize_with = "given")]
    #[schema(value_type = Option<String>)]
    end_reason: Option<Option<String>>,
    #[serde(default, deserialize_with = "flag")]
    pinned: Option<bool>,
    #[serde(default, deserialize_with = "flag")]
    archived: Option<bool>,
    #[serde(default, deserialize_with = "flag")]
    hidden: Option<bool>,
    #[serde(default, deserialize_with = "flag")]
    unread: Option<bool>,
}

impl Payload for SessionChanges {
    fn check(body: &Value) -> Result<()> {
        const CHANGEABLE: [&str; 6] =
            ["title", "end_reason", "pinned", "archived", "hidden", "unread"];
        let mut fields = body.as_object().into_iter().flat_map(|fields| fields.keys());
        let Some(field) = fields.find(|field| !CHANGEABLE.contains(&field.as_str())) else {
            return Ok(());
        };
        let problem = format!("cannot be changed; these can: {}", CHANGEABLE.join(", "));
        Err(ApiError::invalid(clip(field, 80), problem).code("unsupported_session_field"))
    }
}

/// Changes a session's title or marks.
#[utoipa::path(
    patch,
    path = "/api/sessions/{session_id}",
    params(("session_id" = String, Path)),
    request_body = SessionChanges,
    responses((status = 200, description = "The session", body = SessionReply))
)]
pub async fn session_update(
    caller: Caller,
    Id(id): Id,
    body: JsonBody,
) -> Result<Json<SessionReply>> {
    let runs = caller.runs().await?;
    runs.sessions().get(&id).await?;
    let (SessionChanges { title, end_reason, pinned, archived, hidden, unread }, _body) =
        body.read().await.map_err(coded)?;
    let patch = SessionPatch { title, end_reason, pinned, archived, hidden, unread };
    Ok(reply(runs.sessions().update(&id, patch).await?))
}

/// Deletes a session with its messages, stored responses and processes.
#[utoipa::path(
    delete,
    path = "/api/sessions/{session_id}",
    params(("session_id" = String, Path)),
    responses((status = 200, description = "Deleted", body = Deleted))
)]
pub async fn session_delete(caller: Caller, Id(id): Id) -> Result<Json<Deleted>> {
    caller.runs().await?.sessions().delete(&id).await?;
    Ok(Json(Deleted::new("hermes.session.deleted", id)))
}

#[derive(Deserialize, ToSchema)]
struct ForkRequest {
    id: Option<String>,
    /// The same as `id`.
    session_id: Option<String>,
    /// By default the parent's, with a number.
    title: Option<String>,
}

impl Payload for ForkRequest {}

/// Copies a session, so that it can go on in another direction.
#[utoipa::path(
    post,
    path = "/api/sessions/{session_id}/fork",
    params(("session_id" = String, Path)),
    request_body = ForkRequest,
    responses((status = 201, description = "The copy", body = SessionReply))
)]
pub async fn session_fork(
    caller: Caller,
    Id(id): Id,
    body: JsonBody,
) -> Result<(StatusCode, Json<SessionReply>)> {
    let runs = caller.runs().await?;
    runs.sessions().get(&id).await?;
    let (request, _body) = body.read::<ForkRequest>().await.map_err(coded)?;
    let new_id = present(request.id).or(present(request.session_id));
    Ok((StatusCode::CREATED, reply(runs.sessions().fork(&id, new_id, request.title).await?)))
}

#[derive(Serialize, ToSchema)]
pub struct ModelLock {
    object: &'static str,
    session_id: String,
    runtime: ModelRuntime,
}

/// Holds the session's later turns to one model, with no fallback. `model` may be
/// `provider::model`.
#[utoipa::path(
    post,
    path = "/api/sessions/{session_id}/model",
    params(("session_id" = String, Path)),
    request_body = ModelFields,
    responses((status = 200, description = "Locked", body = ModelLock))
)]
pub async fn session_model_lock(
    caller: Caller,
    Id(id): Id,
    body: JsonBody,
) -> Result<Json<ModelLock>> {
    let runs = caller.runs().await?;
    runs.sessions().get(&id).await?;
    let (model, _body) = body.read::<ModelFields>().await?;
    let selection = runs.sessions().lock_model(&id, model.into()).await?;
    let runtime = ModelRuntime::new(&selection, None);
    Ok(Json(ModelLock { object: "hermes.session.model_lock", session_id: id, runtime }))
}
