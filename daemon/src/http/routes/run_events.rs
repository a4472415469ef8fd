//! `GET /v1/runs/{run_id}/events`.

use axum::response::Response;
use hermes_runs::{AgentEvent, ApprovalAnswer, Event, EventKind, Run};
use http::HeaderMap;
use serde_json::{Value, json};

use crate::http::error::Result;
use crate::http::extract::{Caller, Id, Query, header, whole_number};
use crate::http::sse::{self, Frames, Render, StreamEvent, pieces};
use crate::http::text::clip;
use crate::http::wire::{Outcome, approval_request, merged, named_run};

const LAST_EVENT_ID: &str = "Last-Event-ID";
const PREVIEW_CHARACTERS: usize = 500;

/// A run's events, from the start or from where a reader left off. The body ends after the last.
#[utoipa::path(
    get,
    path = "/v1/runs/{run_id}/events",
    params(
        ("run_id" = String, Path),
        ("Last-Event-ID" = Option<u64>, Header, description = "Resume after this event"),
        ("last_seq" = Option<u64>, Query, description = "The same as `Last-Event-ID`"),
    ),
    responses((
        status = 200,
        description = "Each event's name is in its `event` field",
        body = StreamEvent,
        content_type = "text/event-stream",
    ))
)]
pub async fn run_events(
    caller: Caller,
    Id(id): Id,
    query: Query,
    headers: HeaderMap,
) -> Result<Response> {
    let runs = caller.runs().await?;
    let run = named_run(&runs, &id).await?;
    let after = match header(&headers, LAST_EVENT_ID)? {
        Some(text) => Some(whole_number(LAST_EVENT_ID, text)?),
        None if query.text("last_seq") == Some("-1") => None,
        None => query.number("last_seq")?,
    };
    Ok(sse::respond(runs.events(&run.id, after).await?, RunEvents { run }))
}

struct RunEvents {
    run: Run,
}

impl RunEvents {
    /// The event's own fields: one set, or several where its text is too long for a line.
    fn fields(&self, kind: &EventKind) -> Vec<Value> {
        let split = |field: &str, text| pieces(text).map(|piece| json!({field: piece})).collect();
        vec![match kind {
            EventKind::Agent(AgentEvent::Text { text }) => return split("delta", text),
            EventKind::Agent(AgentEvent::Reasoning { text } | AgentEvent::Output { text }) => {
                return split("text", text);
            }
            EventKind::Agent(AgentEvent::Interim { text }) => {
                json!({"text": text, "already_streamed": true})
            }
            EventKind::Agent(AgentEvent::Status { kind, text }) => {
                json!({"kind": kind, "text": text})
            }
            EventKind::Agent(AgentEvent::ToolStarted { call_id, name, preview, .. }) => {
                json!({
                    "type": "tool.start",
                    "tool": name,
                    "preview": preview,
                    "tool_call_id": call_id,
                })
            }
            EventKind::Agent(AgentEvent::ToolFinished {
                call_id,
                name,
                output,
                is_error,
                duration,
            }) => json!({
                "type": "tool.complete",
                "tool": name,
                "duration": (duration * 1000.0).round() / 1000.0,
                "error": is_error,
                "preview": clip(output, PREVIEW_CHARACTERS),
                "tool_call_id": call_id,
            }),
            EventKind::ApprovalRequested(approval) => approval_request(&self.run, approval),
            EventKind::ApprovalSettled { request_id, answer } => {
                let choice = match answer {
                    ApprovalAnswer::TimedOut | ApprovalAnswer::Stopped => ApprovalAnswer::Deny,
                    given => *given,
                };
                let timed_out = *answer == ApprovalAnswer::TimedOut;
                json!({
                    "choice": choice,
                    "request_id": request_id,
                    "resolved": 1,
                    "timed_out": timed_out,
                })
            }
            EventKind::SecretRequested { request, .. } => {
                json!({"skill": request.skill, "name": request.name})
            }
            EventKind::Steered { .. } => json!({"accepted": true}),
            EventKind::Finished(ending) => json!(Outcome::new(&self.run.selection, ending)),
        }]
    }
}

impl Render<hermes_runs::Result<Event>> for RunEvents {
    fn open(&mut self, out: &mut Frames) {
        out.comment("open");
    }

    async fn item(&mut self, event: hermes_runs::Result<Event>, out: &mut Frames) {
        let Event { seq, timestamp, kind } = match event {
            Ok(event) => event,
            Err(error) => {
                tracing::error!(run_id = self.run.id, "a run's events could not be read: {error}");
                return out.comment("the events could not be read; resume with Last-Event-ID");
            }
        };
        let answer = if let EventKind::Finished(ending) = &kind { &ending.text } else { "" };
        let mut frames = self.fields(&kind).into_iter().peekable();
        while let Some(fields) = frames.next() {
            let mut data = merged(
                json!({"event": kind.name(), "run_id": self.run.id, "timestamp": timestamp}),
                fields,
            );
            // Only an event's last piece is numbered, so that resuming never skips the rest of it.
            if frames.peek().is_none() {
                data["seq"] = seq.into();
                out.id(seq);
            }
            out.data_with_answer(data, answer);
        }
    }

    fn close(&mut self, out: &mut Frames) {
        out.comment("stream closed");
    }
}
