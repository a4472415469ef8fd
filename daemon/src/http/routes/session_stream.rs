//! A turn as the events of `/api/sessions/{session_id}/chat/stream`.

use hermes_model::Message;
use hermes_runs::{AgentEvent, Ending, EventKind, Run, Status, UserRuns};
use serde::Serialize;
use serde_json::Value;

use super::session_messages::{MessageContent, MessageObject};
use crate::http::sse::{Frames, Render, pieces};
use crate::http::wire::{ApprovalDetails, ModelRuntime, Outcome, hit_a_limit};

#[derive(Serialize)]
struct SessionEvent<'a> {
    session_id: &'a str,
    run_id: &'a str,
    message_id: &'a str,
    seq: u64,
    ts: f64,
    #[serde(flatten)]
    fields: Fields<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Fields<'a> {
    RunStarted {
        user_message: Option<UserMessage>,
        runtime: ModelRuntime,
    },
    MessageStarted {
        message: MessageHead,
    },
    Text {
        delta: &'a str,
    },
    Reasoning {
        tool_name: &'static str,
        delta: &'a str,
    },
    Remark {
        text: String,
        already_streamed: bool,
    },
    Tool {
        tool_name: String,
        tool_call_id: String,
        preview: Option<String>,
        args: Value,
    },
    Approval {
        event: &'static str,
        timestamp: f64,
        #[serde(flatten)]
        details: ApprovalDetails,
    },
    Error {
        message: String,
    },
    Answer {
        content: &'a str,
        #[serde(flatten)]
        outcome: &'a Outcome,
    },
    RunEnded {
        messages: Vec<MessageObject>,
        #[serde(flatten)]
        outcome: &'a Outcome,
    },
    Done {},
}

#[derive(Serialize)]
struct UserMessage {
    role: &'static str,
    content: MessageContent,
}

#[derive(Serialize)]
struct MessageHead {
    id: String,
    role: &'static str,
}

pub struct SessionStream {
    runs: UserRuns,
    run: Run,
    prompt: Option<MessageContent>,
    message_id: String,
    seq: u64,
}

impl SessionStream {
    pub fn new(runs: UserRuns, run: Run, prompt: MessageContent) -> Self {
        let message_id = run.id.replacen("run_", "msg_", 1);
        Self { runs, run, prompt: Some(prompt), message_id, seq: 0 }
    }

    fn send(&mut self, name: &str, fields: Fields, out: &mut Frames) {
        self.send_with_answer(name, fields, "", out);
    }

    fn send_with_answer(&mut self, name: &str, fields: Fields, answer: &str, out: &mut Frames) {
        self.seq += 1;
        let event = SessionEvent {
            session_id: &self.run.session_id,
            run_id: &self.run.id,
            message_id: &self.message_id,
            seq: self.seq,
            ts: hermes_runs::Time::now().seconds(),
            fields,
        };
        out.named(name).data_with_answer(event, answer);
    }

    async fn finish(&mut self, ending: Ending, out: &mut Frames) {
        let mut outcome = Outcome::new(&self.run, &ending);
        outcome.output = None;
        let (answer, outcome) = (ending.text.as_str(), &outcome);
        match ending.error().filter(|_| !hit_a_limit(&ending)) {
            Some(message) => self.send("error", Fields::Error { message }, out),
            None => {
                let fields = Fields::Answer { content: answer, outcome };
                self.send_with_answer("assistant.completed", fields, answer, out);
            }
        }
        // The client has had the turn's text already, so a store that fails now costs only this
        // list.
        let stored = self.runs.sessions().messages_of_run(&self.run).await.unwrap_or_default();
        let replies = stored.into_iter().filter(|stored| {
            matches!(stored.message, Message::Assistant { .. } | Message::Tool { .. })
        });
        let messages =
            replies.map(|message| MessageObject::new(&self.run.session_id, message)).collect();
        let name = match ending.status() {
            Status::Completed => "run.completed",
            Status::Cancelled => "run.cancelled",
            _ => "run.failed",
        };
        self.send_with_answer(name, Fields::RunEnded { messages, outcome }, answer, out);
    }
}

impl Render<EventKind> for SessionStream {
    fn open(&mut self, out: &mut Frames) {
        let runtime = ModelRuntime::new(&self.run.selection, None);
        let user_message = self.prompt.take().map(|content| UserMessage { role: "user", content });
        self.send("run.started", Fields::RunStarted { user_message, runtime }, out);
        let message = MessageHead { id: self.message_id.clone(), role: "assistant" };
        self.send("message.started", Fields::MessageStarted { message }, out);
    }

    async fn item(&mut self, event: EventKind, out: &mut Frames) {
        match event {
            EventKind::Agent(AgentEvent::Text { text }) => {
                for delta in pieces(&text) {
                    self.send("assistant.delta", Fields::Text { delta }, out);
                }
            }
            EventKind::Agent(AgentEvent::Reasoning { text }) => {
                for delta in pieces(&text) {
                    let fields = Fields::Reasoning { tool_name: "_thinking", delta };
                    self.send("tool.progress", fields, out);
                }
            }
            EventKind::Agent(AgentEvent::Interim { text }) => {
                let fields = Fields::Remark { text, already_streamed: true };
                self.send("assistant.commentary", fields, out);
            }
            EventKind::Agent(AgentEvent::ToolStarted { call_id, name, arguments, preview }) => {
                let fields = Fields::Tool {
                    tool_name: name,
                    tool_call_id: call_id,
                    preview: Some(preview),
                    args: arguments,
                };
                self.send("tool.started", fields, out);
            }
            EventKind::Agent(AgentEvent::ToolFinished { call_id, name, is_error, .. }) => {
                let (preview, args) = (None, Value::Null);
                let fields = Fields::Tool { tool_name: name, tool_call_id: call_id, preview, args };
                self.send(if is_error { "tool.failed" } else { "tool.completed" }, fields, out);
            }
            EventKind::ApprovalRequested(approval) => {
                let (event, timestamp) = ("approval.request", approval.requested_at.seconds());
                let details = ApprovalDetails::new(&approval);
                self.send(event, Fields::Approval { event, timestamp, details }, out);
            }
            EventKind::Finished(ending) => self.finish(ending, out).await,
            _ => {}
        }
    }

    fn close(&mut self, out: &mut Frames) {
        self.send("done", Fields::Done {}, out);
    }
}
