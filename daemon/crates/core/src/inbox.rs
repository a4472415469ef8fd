//! What clients have told a live run. It is stored, so the run need not be at work to be told.

use serde::{Deserialize, Serialize};

use crate::{ApprovalAnswer, ApprovalChoice, PendingApproval, Reason, Status, WorkKind};

/// Steering that may wait for the model at one time.
const MAX_STEER_BYTES: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Signal {
    Stop(Reason),
    Steer(String),
    /// Answers the named request, else the oldest, or with `all` every one.
    Answer {
        choice: ApprovalChoice,
        request_id: Option<String>,
        all: bool,
    },
    /// Nobody answered this request in time.
    TimeOut {
        request_id: String,
    },
}

/// Why a run does not take a signal.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum SignalError {
    #[error("the run takes no steering, as it is {0}; send the text as a new turn")]
    NotAcceptingSteer(Status),
    #[error("the run is a command with no model, so there is nothing to steer")]
    NothingToSteer,
    #[error("is empty")]
    EmptySteer,
    #[error("would leave more than 1 MiB of steering waiting for the model")]
    TooMuchSteer,
    #[error("the run has ended, so there is nothing to answer")]
    Ended,
    #[error("the run is not waiting for that answer; it may have been given, or have timed out")]
    NotPending,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Inbox {
    /// Counts the changes, so that of two copies the newer is known.
    #[serde(skip)]
    pub revision: u64,
    /// The first reason given is the one that counts.
    #[serde(skip)]
    pub stop: Option<Reason>,
    pub steering: Steering,
    /// Oldest first. An answered one stays until the step that asked has ended.
    pub approvals: Vec<Approval>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub pending: PendingApproval,
    pub answer: Option<ApprovalAnswer>,
}

/// The end of all the steering that a run has been sent, with a line feed after each piece.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Steering {
    /// How many bytes came before `text`.
    start: usize,
    text: String,
}

impl Steering {
    /// The position after the last byte.
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }

    /// What came after `position`, if anything.
    pub fn after(&self, position: usize) -> Option<&str> {
        self.text.get(position.saturating_sub(self.start)..)?.strip_suffix('\n')
    }

    pub fn forget_before(&mut self, position: usize) {
        if let Some(rest) = self.text.get(position.saturating_sub(self.start)..) {
            *self = Self { start: self.end() - rest.len(), text: rest.to_owned() };
        }
    }
}

impl Inbox {
    /// The oldest request that awaits an answer.
    pub fn waiting(&self) -> Option<&PendingApproval> {
        let open = self.approvals.iter().find(|approval| approval.answer.is_none());
        open.filter(|_| self.stop.is_none()).map(|approval| &approval.pending)
    }

    pub fn status(&self, at_work: bool) -> Status {
        match self {
            Self { stop: Some(_), .. } => Status::Stopping,
            _ if self.waiting().is_some() => Status::WaitingForApproval,
            _ if at_work => Status::Running,
            _ => Status::Queued,
        }
    }

    /// Takes a signal to a run of this kind and status. Returns the ids of the requests it settled.
    pub fn receive(
        &mut self,
        signal: Signal,
        kind: WorkKind,
        status: Status,
    ) -> Result<Vec<String>, SignalError> {
        let settled = match signal {
            Signal::Stop(reason) => {
                self.stop.get_or_insert(reason);
                Vec::new()
            }
            Signal::Steer(text) => self.steer(&text, kind, status).map(|()| Vec::new())?,
            Signal::Answer { choice, request_id, all } => {
                self.settle(request_id.as_deref(), all, |pending| choice.within(pending))?
            }
            Signal::TimeOut { request_id } => {
                self.settle(Some(&request_id), false, |_| ApprovalAnswer::TimedOut)?
            }
        };
        self.revision += 1;
        Ok(settled)
    }

    fn steer(&mut self, text: &str, kind: WorkKind, status: Status) -> Result<(), SignalError> {
        if status != Status::Running {
            Err(SignalError::NotAcceptingSteer(status))
        } else if kind == WorkKind::Command {
            Err(SignalError::NothingToSteer)
        } else if text.is_empty() {
            Err(SignalError::EmptySteer)
        } else if self.steering.text.len().saturating_sub(1) + text.len() > MAX_STEER_BYTES {
            Err(SignalError::TooMuchSteer)
        } else {
            self.steering.text.extend([text, "\n"]);
            Ok(())
        }
    }

    fn settle(
        &mut self,
        request_id: Option<&str>,
        all: bool,
        answer: impl Fn(&PendingApproval) -> ApprovalAnswer,
    ) -> Result<Vec<String>, SignalError> {
        let is_meant = |approval: &&mut Approval| {
            approval.answer.is_none()
                && self.stop.is_none()
                && request_id.is_none_or(|id| id == approval.pending.request_id)
        };
        let mut settled = Vec::new();
        for approval in self.approvals.iter_mut().filter(is_meant) {
            approval.answer = Some(answer(&approval.pending));
            settled.push(approval.pending.request_id.clone());
            if !all {
                break;
            }
        }
        if settled.is_empty() { Err(SignalError::NotPending) } else { Ok(settled) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steering_that_was_taken_is_forgotten_and_the_rest_keeps_its_position() {
        let mut inbox = Inbox::default();
        let mut steer = |text: &str| {
            inbox.receive(Signal::Steer(text.into()), WorkKind::Prompt, Status::Running).unwrap();
            inbox.steering.end()
        };
        let (first, _, last) = (steer("é"), steer("b"), steer("c"));
        assert_eq!(inbox.steering.after(0), Some("é\nb\nc"));
        inbox.steering.forget_before(first);
        assert_eq!([0, first].map(|at| inbox.steering.after(at)), [Some("b\nc"); 2]);
        assert_eq!((inbox.steering.after(last), inbox.steering.end()), (None, last));
    }
}
