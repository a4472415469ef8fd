//! Where a run stands, and how it ended.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Receipt, Runtime, Usage};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Behind another run of its session, or waiting for a place under the limit of runs.
    Queued,
    Running,
    WaitingForApproval,
    /// Asked to stop; its work has not ended yet.
    Stopping,
    Completed,
    Failed,
    Cancelled,
    /// Ended by the daemon's shutdown or death.
    Interrupted,
}

impl Status {
    pub const LIVE: [Self; 4] =
        [Self::Queued, Self::Running, Self::WaitingForApproval, Self::Stopping];
    pub const TERMINAL: [Self; 4] =
        [Self::Completed, Self::Failed, Self::Cancelled, Self::Interrupted];

    pub fn parse(text: &str) -> Option<Self> {
        Self::LIVE.into_iter().chain(Self::TERMINAL).find(|status| status.as_str() == text)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::WaitingForApproval => "waiting_for_approval",
            Self::Stopping => "stopping",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        }
    }

    pub fn is_terminal(self) -> bool {
        Self::TERMINAL.contains(&self)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub reason: Reason,
    /// The answer, or what there is of one.
    #[serde(default)]
    pub text: String,
    #[serde(default)]
    pub usage: Usage,
    /// Who served the last model call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<Runtime>,
    /// Steering that the model never saw.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_steer: Option<String>,
    /// Runs that ended under 0.1.0 have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Box<Receipt>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Reason {
    Answered,
    /// A command ended. A timeout gives 124.
    Exited {
        code: i32,
        timed_out: bool,
    },
    /// The model's reply hit its output limit.
    Truncated,
    OutOfTurns {
        limit: u64,
    },
    /// The run's budget was spent.
    OutOfTime {
        seconds: f64,
    },
    /// The answer did not match the run's schema, even after the tries at repair.
    InvalidOutput {
        problem: String,
    },
    Error {
        code: String,
        message: String,
    },
    /// By a client, or by its caller going away.
    Stopped,
    Shutdown,
    /// It was found unfinished when the daemon started.
    Crash,
    /// It was resumed this many times in a row without finishing a step.
    Stalled {
        resumptions: u32,
    },
}

impl Ending {
    pub fn new(reason: Reason) -> Self {
        let (text, usage) = Default::default();
        Self { reason, text, usage, runtime: None, pending_steer: None, receipt: None }
    }

    pub fn status(&self) -> Status {
        match self.reason {
            Reason::Answered | Reason::Exited { code: 0, .. } => Status::Completed,
            Reason::Stopped => Status::Cancelled,
            Reason::Shutdown | Reason::Crash | Reason::Stalled { .. } => Status::Interrupted,
            _ => Status::Failed,
        }
    }

    /// What went wrong, for people. An answer, a stop and a command's own exit have none.
    pub fn error(&self) -> Option<String> {
        Some(match &self.reason {
            Reason::Answered | Reason::Exited { .. } | Reason::Stopped => return None,
            Reason::Truncated => "the model's reply was cut off at its output limit".into(),
            Reason::OutOfTurns { limit } => {
                format!("the run used all {limit} of its model calls (agent.max_turns)")
            }
            Reason::OutOfTime { seconds } => format!("the run's budget of {seconds} s ran out"),
            Reason::InvalidOutput { problem } => {
                format!("the answer does not match the schema: {problem}")
            }
            Reason::Error { message, .. } => message.clone(),
            Reason::Shutdown => "hermesd shut down before the run ended".into(),
            Reason::Crash => "hermesd died before the run ended; it was not started again".into(),
            Reason::Stalled { resumptions } => format!(
                "the run was resumed {resumptions} times without finishing a step, and was not started again"
            ),
        })
    }

    /// The API's `turn_exit_reason`, for a turn that did not finish.
    pub fn exit_reason(&self) -> Option<String> {
        Some(match &self.reason {
            Reason::Answered | Reason::Exited { .. } => return None,
            Reason::Truncated => "output_truncated".into(),
            Reason::OutOfTurns { limit } => format!("max_iterations_reached({limit}/{limit})"),
            Reason::OutOfTime { .. } => "run_budget_exhausted".into(),
            Reason::InvalidOutput { .. } => "invalid_output".into(),
            Reason::Error { code, .. } => code.clone(),
            Reason::Stopped => "interrupted_by_user".into(),
            Reason::Shutdown => "interrupted_by_shutdown".into(),
            Reason::Crash | Reason::Stalled { .. } => "interrupted_by_crash".into(),
        })
    }

    pub fn event_name(&self) -> &'static str {
        match self.status() {
            Status::Completed => "run.completed",
            Status::Cancelled => "run.cancelled",
            Status::Interrupted => "run.interrupted",
            _ => "run.failed",
        }
    }
}
