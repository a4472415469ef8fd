//! A run as its clients see it, and as it is stored.

use std::fmt;

use hermes_model::{Runtime, Usage};
use hermes_store::RunRecord;
use serde::{Deserialize, Serialize};

use crate::{Error, PendingApproval, Result, Selection};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Behind another run of its session.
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
        matches!(self, Self::Completed | Self::Failed | Self::Cancelled | Self::Interrupted)
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkKind {
    Prompt,
    Command,
}

impl WorkKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Prompt => "prompt",
            Self::Command => "command",
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub id: String,
    pub session_id: String,
    pub status: Status,
    pub kind: WorkKind,
    pub source: String,
    /// The start of the prompt or command, masked.
    pub preview: String,
    /// The model that was asked for. [`Ending::runtime`] has the one that answered.
    pub selection: Selection,
    pub created_at: f64,
    pub updated_at: f64,
    /// [`crate::EventKind::name`] of the latest event.
    pub last_event: Option<&'static str>,
    /// The oldest request that awaits an answer.
    pub approval: Option<PendingApproval>,
    pub shutdown_requested_at: Option<f64>,
    /// Present exactly when the status is terminal.
    pub ending: Option<Ending>,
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
    Error {
        code: String,
        message: String,
    },
    /// By a client, or by its caller going away.
    Stopped,
    Shutdown,
    /// It was found unfinished when the daemon started.
    Crash,
}

impl From<&Error> for Reason {
    fn from(error: &Error) -> Self {
        let code = error.code().unwrap_or("internal_error").to_owned();
        Self::Error { code, message: error.to_string() }
    }
}

impl Ending {
    pub(crate) fn new(reason: Reason) -> Self {
        let (text, usage) = Default::default();
        Self { reason, text, usage, runtime: None, pending_steer: None }
    }

    pub fn status(&self) -> Status {
        match self.reason {
            Reason::Answered | Reason::Exited { code: 0, .. } => Status::Completed,
            Reason::Stopped => Status::Cancelled,
            Reason::Shutdown | Reason::Crash => Status::Interrupted,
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
            Reason::Error { message, .. } => message.clone(),
            Reason::Shutdown => "hermesd shut down before the run ended".into(),
            Reason::Crash => "hermesd died before the run ended; it was not started again".into(),
        })
    }

    /// The API's `turn_exit_reason`, for a turn that did not finish.
    pub fn exit_reason(&self) -> Option<String> {
        Some(match &self.reason {
            Reason::Answered | Reason::Exited { .. } => return None,
            Reason::Truncated => "output_truncated".into(),
            Reason::OutOfTurns { limit } => format!("max_iterations_reached({limit}/{limit})"),
            Reason::OutOfTime { .. } => "run_budget_exhausted".into(),
            Reason::Error { code, .. } => code.clone(),
            Reason::Stopped => "interrupted_by_user".into(),
            Reason::Shutdown => "interrupted_by_shutdown".into(),
            Reason::Crash => "interrupted_by_crash".into(),
        })
    }

    pub(crate) fn event_name(&self) -> &'static str {
        match self.status() {
            Status::Completed => "run.completed",
            Status::Cancelled => "run.cancelled",
            Status::Interrupted => "run.interrupted",
            _ => "run.failed",
        }
    }
}

/// The stored JSON of a run. New fields need defaults.
#[derive(Serialize, Deserialize)]
struct Detail {
    kind: WorkKind,
    source: String,
    preview: String,
    selection: Selection,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    shutdown_requested_at: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    ending: Option<Ending>,
}

impl Run {
    pub(crate) fn end(&mut self, ending: Ending, at: f64) {
        self.status = ending.status();
        self.last_event = Some(ending.event_name());
        self.updated_at = at;
        self.approval = None;
        self.ending = Some(ending);
    }

    pub(crate) fn to_record(&self) -> Result<RunRecord> {
        let Self { kind, source, preview, selection, shutdown_requested_at, ending, .. } =
            self.clone();
        let detail = Detail { kind, source, preview, selection, shutdown_requested_at, ending };
        Ok(RunRecord {
            id: self.id.clone(),
            session_id: self.session_id.clone(),
            status: self.status.as_str().to_owned(),
            created_at: self.created_at,
            finished_at: self.ending.is_some().then_some(self.updated_at),
            idempotency_key: None,
            fingerprint: None,
            detail: serde_json::to_value(detail)?,
        })
    }

    /// Only the end of a run is stored, so one that has none reads as queued.
    pub(crate) fn from_record(record: RunRecord) -> Result<Self> {
        let detail: Detail = serde_json::from_value(record.detail)?;
        Ok(Self {
            id: record.id,
            session_id: record.session_id,
            status: detail.ending.as_ref().map_or(Status::Queued, Ending::status),
            kind: detail.kind,
            source: detail.source,
            preview: detail.preview,
            selection: detail.selection,
            created_at: record.created_at,
            updated_at: record.finished_at.unwrap_or(record.created_at),
            last_event: detail.ending.as_ref().map(Ending::event_name),
            approval: None,
            shutdown_requested_at: detail.shutdown_requested_at,
            ending: detail.ending,
        })
    }
}
