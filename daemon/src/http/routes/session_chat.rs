//! One turn on a stored session, streamed or not.

use axum::response::Response;
use hermes_runs::{
    ApprovalPolicy, ModelRequest, Prompt, SessionChoice, Submission, UserRuns, Work,
};
use http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::session_messages::MessageContent;
use super::session_stream::SessionStream;
use crate::http::body::{JsonBody, Payload, Received};
use crate::http::content_parts::{self, Content, SentContent};
use crate::http::decode::flag;
use crate::http::error::{ApiError, Result};
use crate::http::extract::{Caller, Id};
use crate::http::sse::StreamEvent;
use crate::http::turn::{self, Turn};
use crate::http::turn_fields::{self, ModelFields, ToolChoice, present};
use crate::http::wire::{ModelRuntime, TokenUsage, Unfinished};

#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"message": "Hello"})))]
struct SessionChatRequest {
    #[serde(default)]
    #[schema(value_type = Option<Content>)]
    message: SentContent,
    /// The same as `message`.
    #[serde(default)]
    #[schema(value_type = Option<Content>)]
    input: SentContent,
    /// Added to the agent's own prompt for this turn.
    system_message: Option<String>,
    /// The same as `system_message`.
    instructions: Option<String>,
    /// Holds the session to `model` from now on, with no fallback.
    #[serde(default, deserialize_with = "flag")]
    require_model_lock: Option<bool>,
    tool_choice: Option<ToolChoice>,
    #[serde(flatten)]
    model: ModelFields,
}

impl Payload for SessionChatRequest {
    fn check(body: &Value) -> Result<()> {
        ModelFields::check(body)
    }

    fn ineffective(&self) -> Vec<&'static str> {
        turn_fields::ineffective(&self.model, self.tool_choice.as_ref())
    }
}

#[derive(Serialize, ToSchema)]
struct SessionCompletion {
    object: &'static str,
    session_id: String,
    message: SessionAnswer,
    usage: TokenUsage,
    runtime: ModelRuntime,
    #[serde(skip_serializing_if = "Option::is_none")]
    hermes: Option<Unfinished>,
}

#[derive(Serialize, ToSchema)]
struct SessionAnswer {
    role: &'static str,
    content: String,
}

async fn read_request(
    runs: &UserRuns,
    id: String,
    headers: &HeaderMap,
    body: JsonBody,
) -> Result<(Submission, Received)> {
    runs.sessions().get(&id).await?;
    runs.check_admission().await?;
    let codes = ["system_message", "instructions"].map(|field| (field, "invalid_system_message"));
    let (request, body) =
        body.read::<SessionChatRequest>().await.map_err(|error| error.code_by_field(&codes))?;
    let mut attachments = Vec::new();
    let mut input = content_parts::parts(request.message, "message", &mut attachments)?;
    if content_parts::is_blank(&input) {
        input = content_parts::parts(request.input, "input", &mut attachments)?;
    }
    if content_parts::is_blank(&input) {
        return Err(ApiError::invalid("message", "is required").code("missing_message"));
    }
    let prompt = Prompt {
        input,
        attachments,
        instructions: present(request.system_message).or(present(request.instructions)),
        model: ModelRequest {
            lock: request.require_model_lock == Some(true),
            ..request.model.into()
        },
        toolsets: request.tool_choice.and_then(ToolChoice::toolsets),
        ..Prompt::default()
    };
    let submission = turn::submission(turn::showing_images(prompt), headers)?;
    Ok((Submission { session: SessionChoice::Existing(id), ..submission }, body))
}

/// One turn on the session.
#[utoipa::path(
    post,
    path = "/api/sessions/{session_id}/chat",
    params(
        ("session_id" = String, Path),
        ("X-Hermes-Session-Key" = Option<String>, Header, description = "The scope of memory"),
    ),
    request_body = SessionChatRequest,
    responses((status = 200, description = "The answer", body = SessionCompletion))
)]
pub async fn session_chat(
    caller: Caller,
    Id(id): Id,
    headers: HeaderMap,
    body: JsonBody,
) -> Result<Response> {
    let runs = caller.runs().await?;
    let (submission, body) = read_request(&runs, id, &headers, body).await?;
    let ended = Turn::start(&caller, &runs, submission, body).await?.finish(drop).await?;
    let completion = SessionCompletion {
        object: "hermes.session.chat.completion",
        session_id: ended.run.session_id.to_string(),
        message: SessionAnswer { role: "assistant", content: ended.ending.text.clone() },
        usage: ended.ending.usage.into(),
        runtime: ModelRuntime::new(&ended.run.selection, Some(&ended.ending)),
        hermes: Unfinished::of(&ended.ending),
    };
    Ok(ended.respond(completion))
}

/// One turn on the session, as events. Its `run_id` works with every run route.
#[utoipa::path(
    post,
    path = "/api/sessions/{session_id}/chat/stream",
    params(
        ("session_id" = String, Path),
        ("X-Hermes-Session-Key" = Option<String>, Header, description = "The scope of memory"),
    ),
    request_body = SessionChatRequest,
    responses((
        status = 200,
        description = "From `run.started` to `done`",
        body = StreamEvent,
        content_type = "text/event-stream",
    ))
)]
pub async fn session_chat_stream(
    caller: Caller,
    Id(id): Id,
    headers: HeaderMap,
    body: JsonBody,
) -> Result<Response> {
    let runs = caller.runs().await?;
    let (submission, body) = read_request(&runs, id, &headers, body).await?;
    let prompt = match &submission.work {
        Work::Prompt(prompt) => MessageContent::new(&prompt.input),
        Work::Command { .. } => MessageContent::new(&[]),
    };
    let turn = Turn::start(
        &caller,
        &runs,
        Submission { approvals: ApprovalPolicy::Ask, ..submission },
        body,
    )
    .await?;
    let stream = SessionStream::new(runs, turn.run().clone(), prompt);
    Ok(turn.stream(stream))
}
