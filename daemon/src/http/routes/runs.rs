//! Submitting a run, and reading its status.

use std::time::Duration;

use axum::Json;
use axum::response::IntoResponse;
use hermes_runs::{
    ApprovalPolicy, History, IDEMPOTENCY_LIFETIME, Idempotency, Prompt, Run, SessionChoice,
};
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use crate::http::body::{JsonBody, Payload, Received};
use crate::http::content::{self, Input, InputMessage, Items, SentInput};
use crate::http::error::{ApiError, Result};
use crate::http::extract::{Caller, Id};
use crate::http::headers::{IDEMPOTENCY_KEY, SESSION_KEY};
use crate::http::turn;
use crate::http::turn_fields::{self, ModelFields, ToolChoice, present};
use crate::http::wire::{ApprovalEvent, Outcome, model_label, named_run};

#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"input": "Run the tests", "run_budget": 600})))]
struct RunRequest {
    #[schema(value_type = Input)]
    input: SentInput,
    /// Added to the agent's own prompt.
    instructions: Option<String>,
    /// The transcript to continue or start. By default the run gets one of its own.
    session_id: Option<String>,
    /// Takes the place of the session's history.
    #[schema(value_type = Option<Vec<InputMessage>>)]
    conversation_history: Option<Items>,
    /// A stored response to continue. An unknown one is ignored.
    previous_response_id: Option<String>,
    /// The absolute path of the directory to work in.
    cwd: Option<String>,
    /// Seconds after which the run is stopped and fails.
    run_budget: Option<f64>,
    tool_choice: Option<ToolChoice>,
    #[serde(flatten)]
    model: ModelFields,
}

impl Payload for RunRequest {
    fn check(body: &Value) -> Result<()> {
        ModelFields::check(body)
    }

    fn ineffective(&self) -> Vec<&'static str> {
        turn_fields::ineffective(&self.model, self.tool_choice.as_ref())
    }
}

#[derive(Serialize, ToSchema)]
struct RunAccepted {
    run_id: String,
    /// `started`, or the current status of a run that is replayed.
    status: &'static str,
    replayed: bool,
}

#[derive(Serialize, ToSchema)]
pub struct RunStatus {
    object: &'static str,
    run_id: String,
    /// `queued`, `running`, `waiting_for_approval` or `stopping`; at the end `completed`, `failed`,
    /// `cancelled` or `interrupted`.
    status: &'static str,
    created_at: f64,
    updated_at: f64,
    session_id: String,
    model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_event: Option<&'static str>,
    /// The `approval.request` event that awaits an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<ApprovalEvent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shutdown_requested_at: Option<f64>,
    #[serde(flatten)]
    outcome: Outcome,
}

impl RunStatus {
    pub fn new(caller: &Caller, run: Run) -> Self {
        Self {
            object: "hermes.run",
            status: run.status.as_str(),
            created_at: run.created_at,
            updated_at: run.updated_at,
            model: model_label(&run, caller.alias()),
            last_event: run.last_event,
            approval: run.approval.as_ref().map(|approval| ApprovalEvent::new(&run, approval)),
            shutdown_requested_at: run.shutdown_requested_at,
            outcome: run
                .ending
                .as_ref()
                .map(|ending| Outcome::new(&run.selection, ending))
                .unwrap_or_default(),
            run_id: run.id,
            session_id: run.session_id,
        }
    }
}

/// Starts a run that outlives the request. It is on disk before this answers.
#[utoipa::path(
    post,
    path = "/v1/runs",
    request_body = RunRequest,
    params(
        ("X-Hermes-Session-Key" = Option<String>, Header, description = "The scope of memory"),
        (
            "Idempotency-Key" = Option<String>,
            Header,
            description = "A retry with the same key gets the same run"
        ),
    ),
    responses((status = 202, description = "Accepted", body = RunAccepted))
)]
pub async fn runs(caller: Caller, headers: HeaderMap, body: JsonBody) -> Result<impl IntoResponse> {
    if caller.runtime.is_draining() {
        return Err(hermes_runs::Error::Draining.into());
    }
    let (request, body) = body.read::<RunRequest>().await?;
    let idempotency = idempotency(&body, &headers)?;
    let conversation = content::conversation(request.input, "input")?;
    let sent_history =
        content::history(request.conversation_history)?.map(|sent| conversation.after(sent));
    let prompt = Prompt {
        input: conversation.prompt,
        instructions: turn::instructions(
            request.instructions.into_iter().chain(conversation.system),
        ),
        model: request.model.into(),
        toolsets: request.tool_choice.and_then(ToolChoice::toolsets),
        ..Prompt::default()
    };
    let mut submission = turn::submission(prompt, &headers)?;
    submission.session = match (present(request.session_id), present(request.previous_response_id))
    {
        (Some(id), _) => SessionChoice::Named(id),
        (None, Some(id)) => SessionChoice::AfterResponse { id, required: false },
        (None, None) => SessionChoice::New,
    };
    submission.history = match (sent_history, &submission.session) {
        (Some(history), _) => History::Replace(history),
        (None, SessionChoice::AfterResponse { .. }) => History::Seed(conversation.history),
        (None, _) => History::Replace(conversation.history),
    };
    submission.idempotency = idempotency;
    submission.approvals = ApprovalPolicy::Ask;
    submission.cwd = present(request.cwd).map(Into::into);
    submission.budget = request.run_budget.map(budget).transpose()?;

    let (accepted, headers) = turn::submit(&caller.runs().await?, submission).await?;
    let status = if accepted.replayed { accepted.run.status.as_str() } else { "started" };
    let reply = RunAccepted { run_id: accepted.run.id, status, replayed: accepted.replayed };
    Ok((StatusCode::ACCEPTED, headers, Json(reply)))
}

fn idempotency(body: &Received, headers: &HeaderMap) -> Result<Option<Idempotency>> {
    let key = headers.get(IDEMPOTENCY_KEY).map_or(&[][..], |key| key.as_bytes().trim_ascii());
    if key.is_empty() {
        return Ok(None);
    }
    if key.len() > 255 || !key.iter().all(u8::is_ascii_graphic) {
        let error = ApiError::invalid(IDEMPOTENCY_KEY, "must be 1 to 255 visible ASCII characters");
        return Err(error.code("invalid_idempotency_key"));
    }
    let fingerprint = turn::fingerprint(body, headers, &[SESSION_KEY])?;
    Ok(Some(Idempotency {
        key: String::from_utf8_lossy(key).into_owned(),
        fingerprint,
        lifetime: IDEMPOTENCY_LIFETIME,
    }))
}

fn budget(seconds: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| ApiError::invalid("run_budget", "must be a positive number of seconds"))
}

/// A run's status, and at its end the outcome.
#[utoipa::path(
    get,
    path = "/v1/runs/{run_id}",
    params(("run_id" = String, Path)),
    responses((status = 200, description = "The run", body = RunStatus))
)]
pub async fn run_status(caller: Caller, Id(id): Id) -> Result<Json<RunStatus>> {
    let runs = caller.runs().await?;
    let _permit = caller.memory.read_permit().await;
    let run = named_run(&runs, &id).await?;
    Ok(Json(RunStatus::new(&caller, run)))
}
