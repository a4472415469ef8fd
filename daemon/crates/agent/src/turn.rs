//! What a caller asks of the agent, and how it ended.

use std::path::PathBuf;

use hermes_config::Live;
use hermes_model::{Choice, ModelError, Part, Runtime, Usage};
use hermes_store::StoreError;
use hermes_tools::Platform;
use hermes_tools::skills::SkillError;
use tokio_util::sync::CancellationToken;

/// Who is running what, where. A turn and a bare command both have one.
#[derive(Clone)]
pub struct Scope {
    pub run_id: String,
    pub session_id: String,
    /// The scope of memory and of session search.
    pub session_key: Option<String>,
    pub platform: Platform,
    pub live: Live,
    /// Moves the session to this directory first.
    pub cwd: Option<PathBuf>,
    pub approvals: ApprovalPolicy,
    /// A person at a terminal can be asked for a skill's missing secret.
    pub asks_for_secrets: bool,
    pub cancel: CancellationToken,
}

/// What happens to a flagged command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApprovalPolicy {
    /// Ask through [`crate::Host::ask_approval`].
    Ask,
    /// Follow `approvals.unattended_mode`.
    Unattended,
    /// Follow `approvals.single_query_mode`.
    SingleQuery,
    /// Run it, unless it is never allowed or matches `approvals.deny`.
    Yolo,
}

/// One user message and the options for answering it.
#[derive(Clone, Default)]
pub struct Turn {
    pub input: Vec<Part>,
    /// Added to the agent's own prompt for this turn.
    pub instructions: Option<String>,
    pub choice: Choice,
    /// Replaces the platform's toolsets.
    pub toolsets: Option<Vec<String>>,
    /// Skills to load before the model is called.
    pub skills: Vec<String>,
    /// Replaces `agent.max_turns`.
    pub max_turns: Option<u64>,
}

#[derive(Debug)]
pub struct Outcome {
    pub end: End,
    /// The model's last text: the answer if the turn completed, else what there is of one.
    pub text: String,
    pub usage: Usage,
    pub model_calls: u64,
    pub tool_calls: u64,
    /// Who served the last model call, or was going to.
    pub runtime: Option<Runtime>,
}

#[derive(Debug)]
pub enum End {
    Completed,
    /// The model's reply hit its output limit.
    Truncated,
    OutOfTurns {
        limit: u64,
    },
    Cancelled,
    Failed(TurnError),
}

#[derive(Debug, thiserror::Error)]
pub enum TurnError {
    #[error(transparent)]
    Model(#[from] ModelError),
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The request names a skill, toolset or directory that cannot be used.
    #[error("{0}")]
    Setup(String),
    /// The command of `hermesctl exec` was refused or could not be started.
    #[error("{0}")]
    Command(String),
    #[error("the model repeated one failing `{tool}` call {times} times, so the turn was ended")]
    Looping { tool: String, times: u64 },
}

impl From<SkillError> for TurnError {
    fn from(error: SkillError) -> Self {
        match error {
            SkillError::Store(error) => Self::Store(error),
            other => Self::Setup(other.to_string()),
        }
    }
}

impl TurnError {
    /// A stable name for API replies and metrics.
    pub fn code(&self) -> &'static str {
        match self {
            Self::Model(error) => error.code(),
            Self::Store(_) => "session_db_unavailable",
            Self::Setup(_) => "setup_failed",
            Self::Command(_) => "command_not_run",
            Self::Looping { .. } => "tool_loop",
        }
    }
}

/// How a command run with no model ended. A timeout gives exit code 124, a stop 130.
#[derive(Clone, Copy, Debug)]
pub struct CommandOutcome {
    pub exit_code: i32,
    pub timed_out: bool,
    pub stopped: bool,
}
