//! Admission, the run state machine, events and sessions.
//!
//! A [`Runtime`] holds one [`Runs`] per profile. Every door makes a [`Submission`], hands it to
//! [`Runs::submit`], and renders the same [`Event`]s.

mod admission;
mod bookmarks;
mod control;
mod digest;
mod error;
mod event;
mod execution;
mod ids;
mod live;
mod log;
mod metrics;
mod placement;
mod reader;
mod readiness;
mod recovery;
mod registry;
mod responses;
mod retention;
mod run;
mod runs;
mod runtime;
mod selection;
mod sessions;
mod submission;
mod transcripts;

pub use admission::{Accepted, CallerGuard};
pub use control::{ApprovalChoice, RunQuery};
pub use error::{Error, ErrorKind, Result};
pub use event::{Event, EventKind, PendingApproval};
pub use hermes_agent::{
    AgentEvent, ApprovalAnswer, ApprovalPolicy, ApprovalRequest, Platform, SecretRequest,
};
pub use hermes_store::{MessagePage, Session, SessionFilter, SessionTotals};
pub use metrics::Today;
pub use reader::Events;
pub use readiness::{Check, Readiness};
pub use responses::StoredResponse;
pub use run::{Ending, Reason, Run, Status, WorkKind};
pub use runs::Runs;
pub use runtime::Runtime;
pub use selection::{ModelRequest, ModelRoute, RouteSource, Selection, model_routes};
pub use sessions::{NewSession, SessionPatch};
pub use submission::{
    Attachment, History, IDEMPOTENCY_LIFETIME, Idempotency, NewResponse, Prompt, SessionChoice,
    Submission, Work,
};
pub use transcripts::SessionMessage;
