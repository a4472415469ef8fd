//! What a run tells its readers. The serde form is the stored one.

use hermes_agent::{AgentEvent, ApprovalAnswer, ApprovalRequest, SecretRequest};
use hermes_store::EventRecord;
use serde::{Deserialize, Serialize};

use crate::{Ending, Result};

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// From 0.
    pub seq: u64,
    pub timestamp: f64,
    pub kind: EventKind,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EventKind {
    Agent(AgentEvent),
    ApprovalRequested(PendingApproval),
    /// Answered, timed out or overtaken by a stop; once for each request.
    ApprovalSettled {
        request_id: String,
        answer: ApprovalAnswer,
    },
    /// Answer with [`crate::Runs::answer_secret`].
    SecretRequested {
        request_id: String,
        request: SecretRequest,
    },
    Steered {
        text: String,
    },
    /// Always the last event.
    Finished(Ending),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingApproval {
    pub request_id: String,
    pub request: ApprovalRequest,
    pub requested_at: f64,
    /// Seconds until it counts as denied.
    pub timeout: u64,
}

impl PendingApproval {
    /// The answers that this request offers.
    pub fn choices(&self) -> &'static [&'static str] {
        let request = &self.request;
        if request.smart_denied || !request.allow_session {
            &["once", "deny"]
        } else if request.allow_permanent {
            &["once", "session", "always", "deny"]
        } else {
            &["once", "session", "deny"]
        }
    }
}

impl EventKind {
    /// The event's name in the API.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Agent(AgentEvent::Text { .. }) => "message.delta",
            Self::Agent(AgentEvent::Interim { .. }) => "message.interim",
            Self::Agent(AgentEvent::Reasoning { .. }) => "reasoning.available",
            Self::Agent(AgentEvent::Status { .. }) => "run.status",
            Self::Agent(AgentEvent::ToolStarted { .. }) => "tool.started",
            Self::Agent(AgentEvent::ToolFinished { .. }) => "tool.completed",
            Self::Agent(AgentEvent::Output { .. }) => "command.output",
            Self::ApprovalRequested(_) => "approval.request",
            Self::ApprovalSettled { .. } => "approval.responded",
            Self::SecretRequested { .. } => "secret.request",
            Self::Steered { .. } => "run.steered",
            Self::Finished(ending) => ending.event_name(),
        }
    }
}

impl Event {
    pub(crate) fn to_record(&self) -> Result<EventRecord> {
        let body = serde_json::to_string(&self.kind)?;
        Ok(EventRecord { seq: self.seq as i64, timestamp: self.timestamp, body })
    }

    pub(crate) fn from_record(record: &EventRecord) -> Result<Self> {
        let kind = serde_json::from_str(&record.body)?;
        Ok(Self { seq: record.seq as u64, timestamp: record.timestamp, kind })
    }
}
