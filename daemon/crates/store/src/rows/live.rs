//! The row of a run that has not ended, and the rules by which it changes.

use std::time::Duration;

use hermes_core::{Approval, CallState, Inbox, Signal, WorkKind};

use crate::format::decode;
use crate::{Commit, Phase, Refusal, Result};

/// After a crash, event numbers leap to a multiple of this, at least this far ahead. A worker
/// never has as many events that it has shown and not stored.
pub const LEAP: i64 = 1_000_000;

impl Phase {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Behind => "behind",
            Self::Ready => "ready",
            Self::Stopped => "stopped",
            Self::Working => "working",
            Self::Parked => "parked",
        }
    }

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let all = [Self::Behind, Self::Ready, Self::Stopped, Self::Working, Self::Parked];
        all.into_iter().find(|phase| phase.as_str() == text)
    }

    /// A run with no worker moves to the phase that its inbox calls for.
    pub(crate) fn with(self, inbox: &Inbox) -> Self {
        match self {
            Self::Working => self,
            _ if inbox.stop.is_some() => Self::Stopped,
            Self::Parked if inbox.waiting().is_none() => Self::Ready,
            _ => self,
        }
    }
}

/// From the columns `revision`, `stop` and `inbox`.
pub fn inbox(revision: i64, stop: Option<&str>, rest: Option<&str>, run: &str) -> Result<Inbox> {
    let what = || format!("inbox of run {run}");
    let stop = stop.map(|text| decode(text, what)).transpose()?;
    let rest = rest.map(|text| decode::<Inbox>(text, what)).transpose()?;
    Ok(Inbox { revision: revision as u64, stop, ..rest.unwrap_or_default() })
}

/// The turn of a run that must wait, from the last turn of its owner's waiting runs and the first
/// of anyone's. Each user's turns are two apart, so that users alternate. One who had none comes
/// right after the first, so that no stream of such users keeps the others waiting for ever.
pub fn next_turn(own_last: Option<i64>, first: Option<i64>) -> i64 {
    own_last.map_or(0, |turn| turn + 2).max(first.unwrap_or(0) + 1)
}

pub fn budget(seconds: f64) -> Duration {
    Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX)
}

/// The inbox after a signal, and the ids of the approval requests that the signal settled.
pub fn after_signal(
    stored: Result<Inbox>,
    phase: Phase,
    kind: WorkKind,
    signal: Signal,
) -> Result<(Inbox, Vec<String>)> {
    let mut inbox = match (stored, &signal) {
        // No damage may stand in the way of a stop.
        (Err(_), Signal::Stop(_)) => Inbox::default(),
        (inbox, _) => inbox?,
    };
    let status = inbox.status(phase == Phase::Working);
    let settled = inbox.receive(signal, kind, status).map_err(Refusal::Signal)?;
    Ok((inbox, settled))
}

/// The inbox after a worker's commit, if that changes it.
pub fn after_commit(stored: &Inbox, commit: &Commit) -> Option<Inbox> {
    let mut inbox = stored.clone();
    if let Some(step) = &commit.step {
        inbox.steering.forget_before(commit.steered);
        inbox.approvals.retain(
            |it| matches!(&step.state.call, CallState::Asking(asked) if *asked == it.pending),
        );
    }
    inbox.approvals.extend(commit.ask.clone().map(|pending| Approval { pending, answer: None }));
    inbox.stop = inbox.stop.or_else(|| commit.stop.clone());
    (inbox != *stored).then(|| Inbox { revision: inbox.revision + 1, ..inbox })
}
