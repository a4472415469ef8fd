//! What a run did to files: its diff, its undoing and its artifacts.

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Response};
use hermes_runs::Platform::ApiServer;
use http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::http::body::{JsonBody, Payload};
use crate::http::decode::flag;
use crate::http::error::Result;
use crate::http::extract::{Caller, Id, Query};
use crate::http::receipt::{Artifact, ChangedFile};
use crate::http::wire::named_run;

/// A patch of what the run changed, for `git apply`. It is empty if nothing changed.
#[utoipa::path(
    get,
    path = "/v1/runs/{run_id}/diff",
    params(("run_id" = String, Path)),
    responses((status = 200, description = "The patch", body = String, content_type = "text/x-diff"))
)]
pub async fn run_diff(caller: Caller, Id(id): Id) -> Result<Response> {
    let runs = caller.runs().await?;
    let diff = runs.diff(&named_run(&runs, &id).await?, ApiServer)?;
    Ok(([(CONTENT_TYPE, "text/x-diff; charset=utf-8")], Body::from_stream(diff)).into_response())
}

#[derive(Deserialize, ToSchema)]
struct UndoRequest {
    /// Undo even what has been edited since the run.
    #[serde(default, deserialize_with = "flag")]
    force: Option<bool>,
}

impl Payload for UndoRequest {}

#[derive(Serialize, ToSchema)]
pub struct UndoReply {
    object: &'static str,
    run_id: String,
    /// The files that were put back, each with what the run had done to it.
    files: Vec<ChangedFile>,
}

/// Puts back the files that the run changed. If one was edited since, a 409 names it.
#[utoipa::path(
    post,
    path = "/v1/runs/{run_id}/undo",
    params(
        ("run_id" = String, Path),
        ("force" = Option<bool>, Query, description = "As in the body"),
    ),
    request_body = Option<UndoRequest>,
    responses((status = 200, description = "Undone", body = UndoReply))
)]
pub async fn run_undo(
    caller: Caller,
    Id(id): Id,
    query: Query,
    body: JsonBody,
) -> Result<Json<UndoReply>> {
    let runs = caller.runs().await?;
    let run = named_run(&runs, &id).await?;
    let (request, _body) = body.read::<UndoRequest>().await?;
    let (run_id, force) = (run.id.to_string(), request.force.or(query.flag("force")) == Some(true));
    let files = runs.undo(run, ApiServer, force).await?.into_iter();
    let files = files.map(Into::into);
    Ok(Json(UndoReply { object: "hermes.run.undo", run_id, files: files.collect() }))
}

#[derive(Serialize, ToSchema)]
pub struct ArtifactList {
    object: &'static str,
    data: Vec<Artifact>,
}

/// The files that the run's `artifacts` matched.
#[utoipa::path(
    get,
    path = "/v1/runs/{run_id}/artifacts",
    params(("run_id" = String, Path)),
    responses((status = 200, description = "By path", body = ArtifactList))
)]
pub async fn run_artifacts(caller: Caller, Id(id): Id) -> Result<Json<ArtifactList>> {
    let runs = caller.runs().await?;
    let run = named_run(&runs, &id).await?;
    let artifacts = runs.artifacts(&run, ApiServer)?.iter();
    let data = artifacts.cloned().map(Into::into);
    Ok(Json(ArtifactList { object: "list", data: data.collect() }))
}

/// One artifact, as it was when the run ended.
#[utoipa::path(
    get,
    path = "/v1/runs/{run_id}/artifacts/{path}",
    params(("run_id" = String, Path), ("path" = String, Path, description = "It may hold slashes")),
    responses((status = 200, description = "Its bytes", content_type = "application/octet-stream"))
)]
pub async fn run_artifact(caller: Caller, Id(joined): Id) -> Result<Response> {
    let (runs, (id, path)) = (caller.runs().await?, joined.split_once('/').unwrap_or_default());
    let (bytes, content) = runs.artifact(&named_run(&runs, id).await?, ApiServer, path)?;
    // A browser must never show what a run wrote as a page of this server.
    let kind = [(CONTENT_TYPE, "application/octet-stream"), (CONTENT_DISPOSITION, "attachment")];
    Ok((kind, [(CONTENT_LENGTH, bytes)], Body::from_stream(content)).into_response())
}
