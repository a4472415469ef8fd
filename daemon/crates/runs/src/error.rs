use hermes_store::StoreError;

use crate::Status;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a request was refused. Each text may be shown to any client of the profile.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("hermesd is shutting down and takes no new runs; try again shortly")]
    Draining,
    #[error(
        "the limit of {0} runs at once has been reached; try again shortly, or raise \
         gateway.api_server.max_concurrent_runs"
    )]
    AtCapacity(usize),
    #[error(
        "runs are refused until the configuration is mended; `hermesctl config check` shows what \
         is wrong with it"
    )]
    BrokenConfig {
        /// The file and line, for the operator alone.
        finding: String,
    },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Profile(#[from] hermes_config::Error),
    #[error("{field} {problem}")]
    Invalid { field: &'static str, code: Option<&'static str>, problem: String },
    #[error("this idempotency key was already used for a different request; send a new key")]
    IdempotencyConflict,
    #[error("{0:?} matches more than one {1}; give more of the id")]
    Ambiguous(String, &'static str),
    #[error("there is no run {0:?}")]
    RunNotFound(String),
    #[error("the run takes no steering, as it is {0}; send the text as a new turn")]
    NotAcceptingSteer(Status),
    #[error("the run is a command with no model, so there is nothing to steer")]
    NothingToSteer,
    #[error("the run has ended, so there is nothing to answer")]
    ApprovalNotActive,
    #[error("the run is not waiting for that answer; it may have been given, or have timed out")]
    ApprovalNotPending,
    #[error("there is no session {0:?}")]
    SessionNotFound(String),
    #[error("session {0:?} already exists")]
    SessionExists(String),
    #[error("session {0:?} has a live run; stop it or wait for it first")]
    SessionBusy(String),
    #[error("the session cannot be locked to that model: {0}")]
    ModelLockUnavailable(String),
    #[error("there is no stored response {0:?}")]
    ResponseNotFound(String),
    #[error("internal error: {0}")]
    Internal(String),
}

/// The class of an [`Error`], from which a door picks its status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    Invalid,
    NotFound,
    Conflict,
    AtCapacity,
    Draining,
    /// The configuration or the store needs the operator.
    Unavailable,
    Internal,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        self.class().0
    }

    /// The stable name that API replies carry.
    pub fn code(&self) -> Option<&'static str> {
        self.class().1
    }

    pub(crate) fn invalid(field: &'static str, problem: impl Into<String>) -> Self {
        Self::Invalid { field, code: None, problem: problem.into() }
    }

    pub(crate) fn coded(
        field: &'static str,
        code: &'static str,
        problem: impl Into<String>,
    ) -> Self {
        Self::Invalid { field, code: Some(code), problem: problem.into() }
    }

    fn class(&self) -> (ErrorKind, Option<&'static str>) {
        use ErrorKind::*;
        let (kind, code) = match self {
            Self::Invalid { code, .. } => return (Invalid, *code),
            Self::Internal(_) | Self::Store(StoreError::Query(_)) => return (Internal, None),
            Self::Draining | Self::Store(StoreError::Closed) => (Draining, "gateway_draining"),
            Self::AtCapacity(_) => (AtCapacity, "rate_limit_exceeded"),
            Self::BrokenConfig { .. } => (Unavailable, "config_invalid"),
            Self::Store(_) => (Unavailable, "session_db_unavailable"),
            Self::Profile(_) => (NotFound, "profile_not_found"),
            Self::IdempotencyConflict => (Conflict, "idempotency_key_conflict"),
            Self::Ambiguous(..) => (Invalid, "ambiguous_id"),
            Self::RunNotFound(_) => (NotFound, "run_not_found"),
            Self::NotAcceptingSteer(_) | Self::NothingToSteer => {
                (Conflict, "run_not_accepting_steer")
            }
            Self::ApprovalNotActive => (Conflict, "approval_not_active"),
            Self::ApprovalNotPending => (Conflict, "approval_not_pending"),
            Self::SessionNotFound(_) => (NotFound, "session_not_found"),
            Self::SessionExists(_) => (Conflict, "session_exists"),
            Self::SessionBusy(_) => (Conflict, "session_active_turn"),
            Self::ModelLockUnavailable(_) => (Conflict, "model_lock_unavailable"),
            Self::ResponseNotFound(_) => (NotFound, "response_not_found"),
        };
        (kind, Some(code))
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Store(error.into())
    }
}
