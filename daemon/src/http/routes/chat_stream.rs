//! A turn as chat-completion chunks.
//!
//! Some clients abort on a chunk without `content`, and others on a frame without `choices`. So
//! every chunk has both, and the named frames about tools and status are valid chunks as well.

use hermes_config::keys::api;
use hermes_model::{ToolCall, Usage};
use hermes_runs::{
    AgentEvent, CallerGuard, Ending, EventKind, PendingApproval, Run, Time, UserRuns,
};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::extract::Caller;
use crate::http::open_webui::approval;
use crate::http::open_webui::status::{self, StatusLines};
use crate::http::sse::{Frames, Render, pieces};
use crate::http::wire::{
    ApprovalEvent, TurnFailure, Unfinished, completion_id, ends_with_answer, model_label,
};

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
        Self { id, object, created: run.created_at.seconds() as u64, model }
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

pub fn finish_reason(ending: &Ending) -> &'static str {
    match Unfinished::of(ending) {
        None if ending.client_calls().is_empty() => "stop",
        None => "tool_calls",
        Some(Unfinished { failed: false, .. }) => "length",
        Some(_) => "error",
    }
}

#[derive(Serialize)]
struct Chunk<'a> {
    #[serde(flatten)]
    notice: Option<Notice<'a>>,
    #[serde(flatten)]
    head: &'a CompletionHead,
    choices: [ChunkChoice<'a>; 1],
    #[serde(skip_serializing_if = "Option::is_none")]
    usage: Option<ChatUsage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<TurnFailure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hermes: Option<Unfinished>,
    #[serde(skip_serializing_if = "Option::is_none")]
    event: Option<status::Event>,
}

#[derive(Serialize)]
struct ChunkChoice<'a> {
    index: u32,
    delta: Delta<'a>,
    finish_reason: Option<&'static str>,
}

#[derive(Default, Serialize)]
struct Delta<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    role: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasoning_content: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_calls: Option<[CallDelta<'a>; 1]>,
}

/// Only a call's first delta has its id, type and name, since clients join what is repeated.
#[derive(Serialize)]
struct CallDelta<'a> {
    index: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#type: Option<&'static str>,
    function: FunctionDelta<'a>,
}

#[derive(Serialize)]
struct FunctionDelta<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    arguments: &'a str,
}

impl<'a> Delta<'a> {
    fn content(text: &'a str) -> Self {
        Self { content: Some(text), ..Self::default() }
    }
}

/// What a named frame has beside the fields of a chunk.
#[derive(Serialize)]
#[serde(untagged)]
enum Notice<'a> {
    Tool {
        tool: String,
        #[serde(rename = "toolCallId")]
        call_id: String,
        #[serde(flatten)]
        status: ToolStatus<'a>,
    },
    Status {
        kind: String,
        text: String,
    },
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
enum ToolStatus<'a> {
    Running { emoji: &'static str, label: &'a str },
    Completed,
}

pub struct ChatStream {
    run: Run,
    head: CompletionHead,
    tool_progress: bool,
    control_events: bool,
    text: Text,
    status_lines: Option<StatusLines>,
    /// Present if a flagged command becomes a question that ends the answer. The run outlives only
    /// such an end.
    asker: Option<CallerGuard>,
    has_asked: bool,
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
            head: CompletionHead::new("chat.completion.chunk", caller, run),
            run: run.clone(),
            tool_progress: caller.snapshot.get(&api::TOOL_PROGRESS_EVENTS),
            control_events,
            text: Text::NoneYet,
            status_lines: None,
            asker: None,
            has_asked: false,
        }
    }

    pub fn for_open_webui(self) -> Self {
        Self { status_lines: self.tool_progress.then(StatusLines::default), ..self }
    }

    pub fn asking(self, runs: &UserRuns) -> Self {
        let stops = runs.profile().snapshot().get(&api::ON_DISCONNECT) == api::OnDisconnect::Stop;
        let guard = if stops { runs.attach(&self.run) } else { CallerGuard::default() };
        Self { asker: Some(guard), ..self }
    }

    fn chunk<'a>(&'a self, delta: Delta<'a>) -> Chunk<'a> {
        let choices = [ChunkChoice { index: 0, delta, finish_reason: None }];
        let (notice, usage, error, hermes, event) = Default::default();
        Chunk { notice, head: &self.head, choices, usage, error, hermes, event }
    }

    fn content(&mut self, text: &str, out: &mut Frames) {
        let gap = if std::mem::replace(&mut self.text, Text::Flowing) == Text::Paused {
            "\n\n"
        } else {
            ""
        };
        for piece in pieces(&format!("{gap}{text}")) {
            out.data(self.chunk(Delta::content(piece)));
        }
    }

    fn notice(&self, name: &str, notice: Notice, out: &mut Frames) {
        out.named(name).data(Chunk { notice: Some(notice), ..self.chunk(Delta::content("")) });
    }

    fn progress(&self, tool: &str, call_id: &str, status: ToolStatus, out: &mut Frames) {
        if self.tool_progress && !tool.starts_with('_') {
            let (tool, call_id) = (plain_token(tool), plain_token(call_id));
            self.notice("hermes.tool.progress", Notice::Tool { tool, call_id, status }, out);
        }
    }

    fn call(&self, index: usize, call: &ToolCall, out: &mut Frames) {
        for (position, arguments) in pieces(&call.arguments).enumerate() {
            let first = (position == 0).then_some(call);
            let delta = CallDelta {
                index,
                id: first.map(|call| call.id.as_str()),
                r#type: first.map(|_| "function"),
                function: FunctionDelta { name: first.map(|call| call.name.as_str()), arguments },
            };
            out.data(self.chunk(Delta { tool_calls: Some([delta]), ..Delta::content("") }));
        }
    }

    /// A request that has timed out already, in events that are read late, is passed over.
    fn ask(&mut self, approval: &PendingApproval, out: &mut Frames) {
        if Time::now().since(approval.requested_at).as_secs() >= approval.timeout {
            return;
        }
        self.content(&approval::question(&self.run, approval), out);
        let mut chunk = self.chunk(Delta::default());
        chunk.choices[0].finish_reason = Some("stop");
        out.data(chunk);
        out.done();
        self.asker.iter_mut().for_each(CallerGuard::detach);
        self.has_asked = true;
    }

    fn finish(&mut self, ending: &Ending, out: &mut Frames) {
        self.asker.iter_mut().for_each(CallerGuard::detach);
        if self.text != Text::Flowing && ends_with_answer(ending) {
            self.content(&ending.text, out);
        }
        for (index, call) in ending.client_calls().iter().enumerate() {
            self.call(index, call, out);
        }
        let unfinished = Unfinished::of(ending);
        let mut chunk = self.chunk(Delta::default());
        chunk.choices[0].finish_reason = Some(finish_reason(ending));
        chunk.usage = Some(ending.usage.into());
        // OpenAI's libraries raise on `error`, which a reply that is only cut short does not deserve.
        let failure = unfinished.as_ref().filter(|unfinished| unfinished.failed);
        chunk.error = failure.map(|it| TurnFailure::new("agent_incomplete", it.error.clone()));
        chunk.hermes = unfinished;
        out.data(chunk);
        out.done();
    }
}

impl Render<EventKind> for ChatStream {
    fn open(&mut self, out: &mut Frames) {
        out.data(self.chunk(Delta { role: Some("assistant"), ..Delta::content("") }));
    }

    fn is_done(&self) -> bool {
        self.has_asked
    }

    async fn item(&mut self, event: EventKind, out: &mut Frames) {
        if let Some(line) = self.status_lines.as_mut().and_then(|lines| lines.line(&event)) {
            out.data(Chunk { event: Some(line), ..self.chunk(Delta::content("")) });
        }
        match event {
            EventKind::Agent(AgentEvent::Text { text }) => self.content(&text, out),
            EventKind::Agent(AgentEvent::Reasoning { text }) => {
                for piece in pieces(&text) {
                    out.data(
                        self.chunk(Delta { reasoning_content: Some(piece), ..Delta::content("") }),
                    );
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
                    ToolStatus::Running { emoji: emoji(&name), label },
                    out,
                );
            }
            EventKind::Agent(AgentEvent::ToolFinished { call_id, name, .. }) => {
                self.progress(&name, &call_id, ToolStatus::Completed, out);
            }
            EventKind::Agent(AgentEvent::Status { kind, text }) if self.control_events => {
                self.notice("hermes.status", Notice::Status { kind, text }, out);
            }
            EventKind::Agent(AgentEvent::Network(event)) if self.control_events => {
                let (kind, text) = (event.name().into(), event.to_string());
                self.notice("hermes.status", Notice::Status { kind, text }, out);
            }
            EventKind::ApprovalRequested(approval) if self.asker.is_some() => {
                self.ask(&approval, out);
            }
            EventKind::ApprovalRequested(approval) => {
                out.named("approval.request").data(ApprovalEvent::new(&self.run, &approval));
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
