//! Stopping, steering and answering a live run.

use axum::Json;
use hermes_runs::{ApprovalChoice, Run, SignalError, Status};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::runs::RunStatus;
use crate::http::body::{JsonBody, Payload};
use crate::http::decode::flag;
use crate::http::error::{ApiError, Result};
use crate::http::extract::{Caller, Id};
use crate::http::turn_fields::present;
use crate::http::wire::{APPROVAL_ID_PREFIX, named_run};

#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum StopReply {
    Ended(Box<RunStatus>),
    Stopping {
        run_id: String,
        #[schema(pattern = "^(queued|running|waiting_for_approval|stopping)$")]
        status: &'static str,
    },
}

/// Asks a run to stop. It reads `stopping` until its processes are gone.
#[utoipa::path(
    post,
    path = "/v1/runs/{run_id}/stop",
    params(("run_id" = String, Path)),
    responses((
        status = 200,
        description = "`stopping`, or the whole status of a run that had ended",
        body = StopReply,
    ))
)]
pub async fn run_stop(caller: Caller, Id(id): Id) -> Result<Json<StopReply>> {
    let runs = caller.runs().await?;
    let run = runs.stop(&named_run(&runs, &id).await?.id).await?;
    Ok(Json(match run.status.is_terminal() {
        true => StopReply::Ended(RunStatus::new(&caller, run).into()),
        false => StopReply::Stopping { run_id: run.id.into(), status: run.status.as_str() },
    }))
}

/// The first field that is not blank is used.
#[derive(Deserialize, ToSchema)]
struct SteerRequest {
    input: Option<String>,
    message: Option<String>,
    text: Option<String>,
}

impl Payload for SteerRequest {}

#[derive(Serialize, ToSchema)]
pub struct SteerReply {
    object: &'static str,
    run_id: String,
    accepted: bool,
}

/// Queues text that the model sees after its next tool result.
#[utoipa::path(
    post,
    path = "/v1/runs/{run_id}/steer",
    params(("run_id" = String, Path)),
    request_body = SteerRequest,
    responses((status = 200, description = "Queued", body = SteerReply))
)]
pub async fn run_steer(caller: Caller, Id(id): Id, body: JsonBody) -> Result<Json<SteerReply>> {
    let runs = caller.runs().await?;
    let Run { id, status, .. } = named_run(&runs, &id).await?;
    if status != Status::Running {
        return Err(hermes_runs::Error::from(SignalError::NotAcceptingSteer(status)).into());
    }
    let codes = ["input", "message", "text"].map(|field| (field, "invalid_steer_input"));
    let (request, _body) =
        body.read::<SteerRequest>().await.map_err(|error| error.code_by_field(&codes))?;
    let text = [request.input, request.message, request.text].into_iter().find_map(present);
    runs.steer(&id, &text.unwrap_or_default()).await?;
    Ok(Json(SteerReply { object: "hermes.run.steer", run_id: id.into(), accepted: true }))
}

#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"choice": "once"})))]
struct ApprovalAnswer {
    /// `once`, `session`, `always` or `deny`.
    choice: String,
    /// Without it, the oldest request is answered.
    request_id: Option<String>,
    /// Stands for `request_id` if it is the event's `approval_id`, and is ignored otherwise.
    approval_id: Option<String>,
    /// Answer every request that is waiting.
    #[serde(default, deserialize_with = "flag")]
    all: Option<bool>,
    /// The same as `all`.
    #[serde(default, deserialize_with = "flag")]
    resolve_all: Option<bool>,
}

impl Payload for ApprovalAnswer {}

#[derive(Serialize, ToSchema)]
pub struct ApprovalReply {
    object: &'static str,
    run_id: String,
    choice: &'static str,
    /// The first request that was answered.
    request_id: Option<String>,
    /// How many were.
    resolved: usize,
}

/// Answers an `approval.request`.
#[utoipa::path(
    post,
    path = "/v1/runs/{run_id}/approval",
    params(("run_id" = String, Path)),
    request_body = ApprovalAnswer,
    responses((status = 200, description = "Answered", body = ApprovalReply))
)]
pub async fn run_approval(
    caller: Caller,
    Id(id): Id,
    body: JsonBody,
) -> Result<Json<ApprovalReply>> {
    let runs = caller.runs().await?;
    let id = named_run(&runs, &id).await?.id;
    let codes = [("choice", "invalid_approval_choice"), ("request_id", "invalid_approval_request")];
    let (answer, _body) =
        body.read::<ApprovalAnswer>().await.map_err(|error| error.code_by_field(&codes))?;
    let choice: ApprovalChoice = answer.choice.parse().map_err(hermes_runs::Error::from)?;
    let request_id = answer.request_id.as_deref().map(str::trim);
    if request_id.is_some_and(|id| id.is_empty() || id.len() > 256) {
        return Err(
            ApiError::invalid("request_id", "must be 1 to 256 characters").code_by_field(&codes)
        );
    }
    let request_id = request_id
        .or(answer.approval_id.as_deref().and_then(|id| id.strip_prefix(APPROVAL_ID_PREFIX)));
    let resolved = runs
        .approve(&id, choice, request_id, answer.all.or(answer.resolve_all) == Some(true))
        .await?;
    Ok(Json(ApprovalReply {
        object: "hermes.run.approval_response",
        run_id: id.into(),
        choice: choice.as_str(),
        resolved: resolved.len(),
        request_id: resolved.into_iter().next(),
    }))
}
