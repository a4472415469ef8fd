//! The turn loop, the prompt, compaction and approval.

mod agent;
mod approval;
mod auxiliary;
mod calls;
mod checks;
mod client;
mod compaction;
mod context;
mod conversation;
mod directory;
mod dispatch;
mod erased;
mod honcho;
pub mod hooks;
mod host;
mod journal;
mod meter;
mod moving;
mod network;
mod network_events;
mod prompt;
mod result_size;
pub mod script;
mod shared_approvals;
mod spending;
mod title;
mod tool_host;
mod turn;
mod turn_context;
mod vision;
mod waits;
mod warnings;
mod work;
mod workspace;

pub use agent::Agent;
pub use checks::schema::{SchemaError, check_schema, check_schema_if_helper};
pub use erased::Erased;
pub(crate) use hermes_core::{AgentEvent, ApprovalAnswer, ApprovalPolicy, ApprovalRequest};
pub use hermes_sandbox::{confines_alike, split_runtime_refusal};
pub use hermes_tools::toolbox::{
    ListChange, Toolset, switch as switch_toolset, unknown_names as unknown_toolsets,
};
pub use hermes_tools::{
    Mcp, McpError, McpLogin, McpState, McpStatus, McpTransport, Platform, SecretRequest,
    diagnose_honcho, read_document_if_helper, read_html_if_helper, skills,
};
pub use host::Host;
pub use moving::{share_files, unshare_files};
pub use shared_approvals::SharedApprovals;
pub(crate) use turn::TurnError;
pub use turn::{Conclusion, Progress, Scope, WorkEnd};
pub use turn_context::DIRECTORIES_STATE;
pub(crate) use turn_context::TurnContext;
pub use work::Work;
