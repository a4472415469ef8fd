//! What the agent needs from whoever runs it: a place for events, and answers from a person.

use async_trait::async_trait;
use hermes_secret::Secret;
use hermes_tools::SecretRequest;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[async_trait]
pub trait Host: Send + Sync {
    /// Records an event. It must not block.
    fn emit(&self, event: AgentEvent);

    /// Waits until more events can be taken, so that a flood of output is not buffered.
    async fn ready(&self);

    /// Takes the steering text that has been queued since the last call.
    fn take_steer(&self) -> Option<String>;

    /// Waits for a decision, the approval timeout or a stop.
    async fn ask_approval(&self, request: ApprovalRequest) -> ApprovalAnswer;

    /// Asks for a secret without echo. `None` means skipped.
    async fn ask_secret(&self, request: SecretRequest) -> Option<Secret>;
}

/// What happens during a turn. Tool arguments and output are masked. Runs store the serde form.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AgentEvent {
    /// A piece of the model's visible text.
    Text {
        text: String,
    },
    /// A piece of the model's reasoning.
    Reasoning {
        text: String,
    },
    /// The text streamed since the last tool call was a remark, not the answer. It is given whole.
    Interim {
        text: String,
    },
    /// A wait, retry, fallback, compaction or warning.
    Status {
        kind: String,
        text: String,
    },
    ToolStarted {
        call_id: String,
        name: String,
        arguments: Value,
        preview: String,
    },
    /// `output` is the result as the model gets it; `duration` is in seconds.
    ToolFinished {
        call_id: String,
        name: String,
        output: String,
        is_error: bool,
        duration: f64,
    },
    /// A piece of the output of a command run with no model.
    Output {
        text: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalRequest {
    /// Masked.
    pub command: String,
    pub description: String,
    /// The categories that were flagged; never empty.
    pub pattern_keys: Vec<String>,
    pub allow_session: bool,
    pub allow_permanent: bool,
    /// The screening model advised against it.
    pub smart_denied: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalAnswer {
    Once,
    Session,
    Always,
    Deny,
    TimedOut,
    Stopped,
}
