//! The turn loop, the prompt, tools, skills, approvals and MCP.

mod agent;
mod approvals;
mod arguments;
mod compaction;
mod context;
mod conversation;
mod directory;
mod dispatch;
mod host;
mod mcp;
mod net;
mod prompt;
mod repeats;
mod result_size;
pub mod skills;
mod text;
mod tool;
mod tool_context;
mod toolbox;
mod tools;
mod transcript;
mod turn;

pub use agent::Agent;
pub use host::{AgentEvent, ApprovalAnswer, ApprovalRequest, Host, SecretRequest};
pub use mcp::{Mcp, McpStatus};
pub use tool_context::DIRECTORIES_STATE;
pub(crate) use tool_context::ToolContext;
pub use toolbox::Toolset;
pub use tools::web::read_html_if_helper;
pub use transcript::{restored, stored};
pub use turn::{ApprovalPolicy, CommandOutcome, End, Outcome, Platform, Scope, Turn, TurnError};

#[cfg(test)]
hermes_process::helper_in_tests!();
