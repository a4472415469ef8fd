//! One turn on a stored session, streamed or not.

use std::sync::Arc;

use axum::body::Body;
use axum::response::Response;
use hermes_model::Message;
use hermes_runs::{
    AgentEvent, ApprovalPolicy, Ending, EventKind, ModelRequest, Prompt, Run, Runs, SessionChoice,
    Status, Submission,
};
use http::HeaderMap;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::session_messages::MessageObject;
use crate::http::body::{self, flag};
use crate::http::content::{self, schema};
use crate::http::error::{ApiError, Result};
use crate::http::extract::{Caller, Id};
use crate::http::sse::{Frames, Render, StreamEvent, pieces};
use crate::http::turn::{self, ModelFields, ToolChoice, Turn, present};
use crate::http::wire::{
    ModelRuntime, Outcome, TokenUsage, Unfinished, approval_request, hit_a_limit, merged,
};

#[derive(Deserialize, ToSchema)]
#[schema(examples(json!({"message": "Hello"})))]
struct SessionChatRequest {
    #[schema(value_type = Option<schema::Content>)]
    message: Option<Value>,
    /// The same as `message`.
    #[schema(value_type = Option<schema::Content>)]
    input: Option<Value>,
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

#[derive(Serialize, ToSchema)]
struct SessionCompletion {
    object: &'static str,
    session_id: String,
    /// `role` and `content`.
    #[schema(value_type = Object)]
    message: Value,
    usage: TokenUsage,
    runtime: ModelRuntime,
    #[serde(skip_serializing_if = "Option::is_none")]
    hermes: Option<Unfinished>,
}

/// The submission, and its prompt as the API shows one.
async fn read_request(
    runs: &Runs,
    id: String,
    headers: &HeaderMap,
    body: Body,
) -> Result<(Submission, Value)> {
    runs.session(&id).await?;
    runs.check_admission()?;
    let codes = ["system_message", "instructions"].map(|field| (field, "invalid_system_message"));
    let request: SessionChatRequest = turn::decode(body::read_object(body).await?)
        .map_err(|error| error.code_by_field(&codes))?;
    let mut input = content::parts(request.message.unwrap_or_default(), "message")?;
    if content::is_blank(&input) {
        input = content::parts(request.input.unwrap_or_default(), "input")?;
    }
    if content::is_blank(&input) {
        return Err(ApiError::invalid("message", "is required").code("missing_message"));
    }
    let shown = json!({"role": "user", "content": content::to_wire(&input)});
    let prompt = Prompt {
        input,
        instructions: present(request.system_message).or(present(request.instructions)),
        model: ModelRequest {
            lock: request.require_model_lock == Some(true),
            ..request.model.into()
        },
        toolsets: request.tool_choice.and_then(ToolChoice::toolsets),
        ..Prompt::default()
    };
    Ok((
        Submission { session: SessionChoice::Existing(id), ..turn::submission(prompt, headers)? },
        shown,
    ))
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
    body: Body,
) -> Result<Response> {
    let runs = caller.runs().await?;
    let (submission, _) = read_request(&runs, id, &headers, body).await?;
    let ended = Turn::start(&caller, &runs, submission).await?.finish(drop).await?;
    let completion = SessionCompletion {
        object: "hermes.session.chat.completion",
        session_id: ended.run.session_id.clone(),
        message: json!({"role": "assistant", "content": ended.ending.text}),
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
    body: Body,
) -> Result<Response> {
    let runs = caller.runs().await?;
    let (submission, user_message) = read_request(&runs, id, &headers, body).await?;
    let turn =
        Turn::start(&caller, &runs, Submission { approvals: ApprovalPolicy::Ask, ..submission })
            .await?;
    let run = turn.run().clone();
    let message_id = run.id.replacen("run_", "msg_", 1);
    Ok(turn.stream(SessionStream {
        runs,
        run,
        user_message,
        message_id,
        seq: 0,
        answer: String::new(),
    }))
}

struct SessionStream {
    runs: Arc<Runs>,
    run: Run,
    user_message: Value,
    message_id: String,
    seq: u64,
    answer: String,
}

impl SessionStream {
    fn send(&mut self, name: &str, fields: Value, out: &mut Frames) {
        self.seq += 1;
        let common = json!({
            "session_id": self.run.session_id,
            "run_id": self.run.id,
            "message_id": self.message_id,
            "seq": self.seq,
            "ts": hermes_store::now(),
        });
        out.named(name).data_with_answer(merged(common, fields), &self.answer);
    }

    async fn finish(&mut self, ending: Ending, out: &mut Frames) {
        let mut outcome = Outcome::new(&self.run.selection, &ending);
        outcome.output = None;
        self.answer.clone_from(&ending.text);
        match ending.error().filter(|_| !hit_a_limit(&ending)) {
            Some(message) => self.send("error", json!({"message": message}), out),
            None => self.send(
                "assistant.completed",
                merged(json!({"content": ending.text}), &outcome),
                out,
            ),
        }
        // The client has had the turn's text already, so a store that fails now costs only this
        // list.
        let stored = self.runs.messages_of_run(&self.run).await.unwrap_or_default();
        let replies = stored.into_iter().filter(|stored| {
            matches!(stored.message, Message::Assistant { .. } | Message::Tool { .. })
        });
        let messages: Vec<_> =
            replies.map(|message| MessageObject::new(&self.run.session_id, message)).collect();
        let name = match ending.status() {
            Status::Completed => "run.completed",
            Status::Cancelled => "run.cancelled",
            _ => "run.failed",
        };
        self.send(name, merged(json!({"messages": messages}), outcome), out);
    }
}

impl Render<EventKind> for SessionStream {
    fn open(&mut self, out: &mut Frames) {
        let runtime = ModelRuntime::new(&self.run.selection, None);
        let started = json!({"user_message": self.user_message.take(), "runtime": runtime});
        self.send("run.started", started, out);
        self.send(
            "message.started",
            json!({"message": {"id": self.message_id, "role": "assistant"}}),
            out,
        );
    }

    async fn item(&mut self, event: EventKind, out: &mut Frames) {
        match event {
            EventKind::Agent(AgentEvent::Text { text }) => {
                pieces(&text)
                    .for_each(|delta| self.send("assistant.delta", json!({"delta": delta}), out));
            }
            EventKind::Agent(AgentEvent::Reasoning { text }) => {
                for delta in pieces(&text) {
                    self.send(
                        "tool.progress",
                        json!({"tool_name": "_thinking", "delta": delta}),
                        out,
                    );
                }
            }
            EventKind::Agent(AgentEvent::Interim { text }) => {
                self.send(
                    "assistant.commentary",
                    json!({"text": text, "already_streamed": true}),
                    out,
                );
            }
            EventKind::Agent(AgentEvent::ToolStarted { call_id, name, arguments, preview }) => {
                let fields = json!({
                    "tool_name": name,
                    "tool_call_id": call_id,
                    "preview": preview,
                    "args": arguments,
                });
                self.send("tool.started", fields, out);
            }
            EventKind::Agent(AgentEvent::ToolFinished { call_id, name, is_error, .. }) => {
                let fields = json!({
                    "tool_name": name,
                    "tool_call_id": call_id,
                    "preview": null,
                    "args": null,
                });
                self.send(if is_error { "tool.failed" } else { "tool.completed" }, fields, out);
            }
            EventKind::ApprovalRequested(approval) => {
                self.send("approval.request", approval_request(&self.run, &approval), out);
            }
            EventKind::Finished(ending) => self.finish(ending, out).await,
            _ => {}
        }
    }

    fn close(&mut self, out: &mut Frames) {
        self.send("done", json!({}), out);
    }
}
