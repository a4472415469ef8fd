//! A turn as chat-completion chunks.
//!
//! Some clients abort on a chunk without `content`, and others on a frame without `choices`. So
//! every chunk has both, and the named frames about tools and status are valid chunks as well.

use hermes_config::keys::api;
use hermes_model::Usage;
use hermes_runs::{AgentEvent, Ending, EventKind, Reason, Run};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

use crate::http::extract::Caller;
use crate::http::sse::{Frames, Render, pieces};
use crate::http::wire::{Unfinished, approval_request, completion_id, merged, model_label};

/// The fields that a completion and each of its chunks start with.
#[derive(Serialize, ToSchema)]
pub struct CompletionHead {
    id: String,
    object: &'static str,
    created: u64,
    model: String,
}

impl CompletionHead {
    pub fn new(object: &'static str, caller: &Caller, run: &Run) -> Self {
        let (id, model) = (completion_id(run), model_label(run, caller.alias()));
        Self { id, object, created: run.created_at as u64, model }
    }
}

#[derive(Serialize, ToSchema)]
pub struct ChatUsage {
    prompt_tokens: u64,
    completion_tokens: u64,
    total_tokens: u64,
}

impl From<Usage> for ChatUsage {
    fn from(usage: Usage) -> Self {
        Self {
            prompt_tokens: usage.input,
            completion_tokens: usage.output,
            total_tokens: usage.total(),
        }
    }
}

pub fn finish_reason(unfinished: Option<&Unfinished>) -> &'static str {
    match unfinished {
        None => "stop",
        Some(Unfinished { failed: false, .. }) => "length",
        Some(_) => "error",
    }
}

pub struct ChatStream {
    run: Run,
    head: Value,
    tool_progress: bool,
    control_events: bool,
    text: Text,
}

#[derive(PartialEq)]
enum Text {
    NoneYet,
    Flowing,
    /// A tool call has come between, so more text starts a new paragraph.
    Paused,
}

impl ChatStream {
    pub fn new(caller: &Caller, run: &Run, control_events: bool) -> Self {
        Self {
            head: json!(CompletionHead::new("chat.completion.chunk", caller, run)),
            run: run.clone(),
            tool_progress: caller.snapshot.get(&api::TOOL_PROGRESS_EVENTS),
            control_events,
            text: Text::NoneYet,
        }
    }

    fn chunk(&self, delta: Value, finish_reason: Option<&str>) -> Value {
        let mut chunk = self.head.clone();
        chunk["choices"] = json!([{"index": 0, "delta": delta, "finish_reason": finish_reason}]);
        chunk
    }

    fn content(&mut self, text: &str, out: &mut Frames) {
        let gap = if std::mem::replace(&mut self.text, Text::Flowing) == Text::Paused {
            "\n\n"
        } else {
            ""
        };
        for piece in pieces(&format!("{gap}{text}")) {
            out.data(self.chunk(json!({"content": piece}), None));
        }
    }

    fn notice(&self, name: &str, fields: Value, out: &mut Frames) {
        out.named(name).data(merged(fields, self.chunk(json!({"content": ""}), None)));
    }

    fn progress(&self, tool: &str, call_id: &str, fields: Value, out: &mut Frames) {
        if self.tool_progress && !tool.starts_with('_') {
            let call = json!({"tool": plain_token(tool), "toolCallId": plain_token(call_id)});
            self.notice("hermes.tool.progress", merged(call, fields), out);
        }
    }

    fn finish(&mut self, ending: &Ending, out: &mut Frames) {
        if self.text != Text::Flowing && ending.reason == Reason::Answered {
            self.content(&ending.text, out);
        }
        let unfinished = Unfinished::of(ending);
        let mut chunk = self.chunk(json!({}), Some(finish_reason(unfinished.as_ref())));
        chunk["usage"] = json!(ChatUsage::from(ending.usage));
        if let Some(unfinished) = unfinished {
            // OpenAI's libraries raise on `error`, which a reply that is only cut short does not
            // deserve.
            if unfinished.failed {
                chunk["error"] = json!({
                    "message": unfinished.error,
                    "type": "server_error",
                    "code": "agent_incomplete",
                });
            }
            chunk["hermes"] = json!(unfinished);
        }
        out.data(chunk);
        out.done();
    }
}

impl Render<EventKind> for ChatStream {
    fn open(&mut self, out: &mut Frames) {
        out.data(self.chunk(json!({"role": "assistant", "content": ""}), None));
    }

    async fn item(&mut self, event: EventKind, out: &mut Frames) {
        match event {
            EventKind::Agent(AgentEvent::Text { text }) => self.content(&text, out),
            EventKind::Agent(AgentEvent::Reasoning { text }) => {
                for piece in pieces(&text) {
                    out.data(self.chunk(json!({"content": "", "reasoning_content": piece}), None));
                }
            }
            EventKind::Agent(AgentEvent::Interim { .. }) if self.text == Text::Flowing => {
                self.text = Text::Paused
            }
            EventKind::Agent(AgentEvent::ToolStarted { call_id, name, preview, .. }) => {
                let label = if preview.is_empty() { &name } else { &preview };
                self.progress(
                    &name,
                    &call_id,
                    json!({"emoji": emoji(&name), "label": label, "status": "running"}),
                    out,
                );
            }
            EventKind::Agent(AgentEvent::ToolFinished { call_id, name, .. }) => {
                self.progress(&name, &call_id, json!({"status": "completed"}), out);
            }
            EventKind::Agent(AgentEvent::Status { kind, text }) if self.control_events => {
                self.notice("hermes.status", json!({"kind": kind, "text": text}), out);
            }
            EventKind::ApprovalRequested(approval) => {
                out.named("approval.request").data(approval_request(&self.run, &approval));
            }
            EventKind::Finished(ending) => self.finish(&ending, out),
            _ => {}
        }
    }
}

/// A model can make up any name or id, and clients accept 1 to 256 visible ASCII characters.
fn plain_token(text: &str) -> String {
    let token: String =
        text.chars().take(256).map(|c| if c.is_ascii_graphic() { c } else { '_' }).collect();
    if token.is_empty() { "unknown".to_owned() } else { token }
}

fn emoji(tool: &str) -> &'static str {
    match tool {
        "terminal" | "process" | "execute_code" => "💻",
        "read_file" | "search_files" | "skill_view" => "📖",
        "write_file" | "patch" => "📝",
        _ if tool.starts_with("web_") || tool.starts_with("browser_") => "🌐",
        _ => "🔧",
    }
}
