//! The turn loop, the prompt, compaction and approval.

mod agent;
mod approval;
mod compaction;
mod context;
mod conversation;
mod directory;
mod dispatch;
mod host;
mod prompt;
mod repeats;
mod result_size;
mod transcript;
mod turn;
mod turn_context;

pub use agent::Agent;
pub use hermes_tools::toolbox::Toolset;
pub use hermes_tools::{
    Mcp, McpState, McpStatus, McpTransport, Platform, SecretRequest, read_html_if_helper, skills,
};
pub use host::{AgentEvent, ApprovalAnswer, ApprovalRequest, Host};
pub use transcript::{restored, stored};
pub use turn::{ApprovalPolicy, CommandOutcome, End, Outcome, Scope, Turn, TurnError};
pub use turn_context::DIRECTORIES_STATE;
pub(crate) use turn_context::TurnContext;
