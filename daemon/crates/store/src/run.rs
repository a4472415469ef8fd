//! What the operations on runs take and return.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use hermes_core::{
    AuditEntry, Child, Delivery, Event, Inbox, Message, MessageId, PendingApproval,
    PendingQuestion, Principal, Reason, Run, RunId, RunSpec, RunState, SessionId, Status, Step,
    StoredMessage, Time,
};
use serde_json::Value;

use crate::{Digests, Fork, Limits, NewBookmark, Response, Session, StoreError};

/// A new run, with all that is decided about it.
#[derive(Debug, Clone)]
pub struct Admission {
    pub run: Run,
    pub spec: RunSpec,
    /// The run is stopped once this has passed since it was created.
    pub budget: Option<Duration>,
    /// Its session as it should be from now on.
    pub session: Session,
    pub origin: Origin,
    pub key: Option<IdempotencyKey>,
    /// With the number of responses to keep; the least recently used go first.
    pub response: Option<(Response, u32)>,
    pub limits: Limits,
    /// It needs something that only this daemon has, so no other may claim it.
    pub stays: bool,
    /// It must survive a power cut, at the price of an fsync.
    pub sync: bool,
    pub audit: Option<AuditEntry>,
}

impl Admission {
    /// What its worker would load, if the session is new and so holds nothing.
    pub(crate) fn into_loaded(self) -> Option<Box<Loaded>> {
        let Self { spec, session, origin, .. } = self;
        let (inbox, transcript, session_state) = Default::default();
        matches!(origin, Origin::New).then(|| {
            Box::new(Loaded { spec, inbox, digests: session.digests, transcript, session_state })
        })
    }
}

/// Where a run's session comes from. One that is to be new and exists is [`crate::Refusal::Stale`].
#[derive(Debug, Clone)]
pub enum Origin {
    New,
    Fork(Fork),
    /// Only what admission changes is written, as another run may be at work in it.
    Existing {
        /// The admission is stale unless this is still the session's last run.
        after: Option<Option<RunId>>,
        sets_model: bool,
        sets_digests: bool,
    },
}

#[derive(Debug, Clone)]
pub struct IdempotencyKey {
    pub key: String,
    /// A digest of the request that came with the key.
    pub fingerprint: Vec<u8>,
    /// The run whose hold on the key has expired. Any other holder makes the admission stale.
    pub taken_from: Option<RunId>,
}

#[derive(Debug, Clone)]
pub struct KeyedRun {
    pub run: Run,
    pub fingerprint: Vec<u8>,
    pub response_id: Option<String>,
}

/// A worker's right to write to a run and its session. Every write checks the epoch.
#[derive(Debug, Clone)]
pub struct Lease {
    pub owner: Principal,
    pub run: RunId,
    pub session: SessionId,
    pub epoch: i64,
}

#[derive(Debug, Clone, Copy)]
pub struct ClaimRequest {
    pub limits: Limits,
    /// The most runs to claim.
    pub batch: u32,
    /// The daemon is stopping, so a run that can resume is left to the next one.
    pub draining: bool,
    /// No run may work now, so only those that are to be ended are claimed.
    pub only_stopped: bool,
}

#[derive(Debug, Default)]
pub struct Claims {
    pub runs: Vec<Claim>,
    /// When the next budget or approval of a run that has no worker runs out.
    pub next_due: Option<Time>,
}

/// A run that a worker now holds.
#[derive(Debug)]
pub struct Claim {
    pub lease: Lease,
    pub run: Run,
    pub state: RunState,
    pub inbox: Inbox,
    /// What [`crate::RunStore::load`] would give, where the admission knew it already.
    pub loaded: Option<Box<Loaded>>,
    /// Why its record, state or inbox cannot be read. Such a run must only be ended.
    pub damage: Option<StoreError>,
    pub budget: Option<Duration>,
    /// When the newest approval request times out.
    pub answer_by: Option<Time>,
    /// The number for its next event.
    pub next_seq: u64,
    /// A worker has held it before.
    pub worked_before: bool,
    /// That worker was another daemon's.
    pub resumed: bool,
    /// How often it has been resumed since it last made progress, this time included.
    pub resumptions: u32,
}

impl Claim {
    /// A run that keeps bringing the daemon down must not do so for ever.
    pub const MOST_RESUMPTIONS: u32 = 3;

    pub fn goes_on(&self) -> bool {
        self.resumptions <= Self::MOST_RESUMPTIONS
    }
}

/// What a worker needs to take a run's next step.
#[derive(Debug)]
pub struct Loaded {
    pub spec: RunSpec,
    pub inbox: Inbox,
    pub digests: Digests,
    /// As the model sees it. It is left empty for a command.
    pub transcript: Vec<StoredMessage>,
    pub session_state: BTreeMap<String, Value>,
}

/// What a worker stores while it works.
#[derive(Debug, Clone, Default)]
pub struct Commit {
    /// Those that are stored already are left as they are.
    pub events: Vec<Arc<Event>>,
    pub history: Option<HistoryChange>,
    /// It ends every approval request but the one that its state waits for.
    pub step: Option<Step>,
    pub ask: Option<PendingApproval>,
    pub question: Option<PendingQuestion>,
    /// No limit refuses them. A run that has been told to stop gets none.
    pub children: Vec<(Child, Admission)>,
    /// The position in the steering up to which the transcript has it.
    pub steered: usize,
    /// A stop that the worker has acted on, whose signal may not be stored yet.
    pub stop: Option<Reason>,
    /// For the outbox. Those that it has already are left as they are.
    pub outgoing: Vec<Delivery>,
    pub sync: bool,
}

impl Commit {
    /// If it starts a wait: when that times out, if ever.
    pub(crate) fn answer_by(&self) -> Option<Option<Time>> {
        match (&self.ask, &self.question) {
            (Some(asked), _) => Some(Some(asked.requested_at + Duration::from_secs(asked.timeout))),
            (None, Some(question)) => Some(question.deadline()),
            (None, None) => (!self.children.is_empty()).then_some(None),
        }
    }
}

/// Puts a client's version of the conversation into the transcript.
#[derive(Debug, Clone, Default)]
pub struct HistoryChange {
    /// The model no longer sees what the transcript had.
    pub replaces: bool,
    pub messages: Vec<Message>,
    pub digests: Option<Digests>,
}

#[derive(Debug)]
pub struct Committed {
    /// Of the history's messages, then the summary, then the step's messages.
    pub message_ids: Vec<MessageId>,
    pub inbox: Inbox,
}

/// A run's last step and its end.
#[derive(Debug, Clone)]
pub struct Finish {
    /// It has an ending.
    pub run: Run,
    pub step: Step,
    pub events: Vec<Arc<Event>>,
    /// Of the inbox that the ending takes account of.
    pub revision: u64,
    pub digests: Option<Digests>,
    pub bookmarks: Vec<NewBookmark>,
    pub outgoing: Vec<Delivery>,
}

#[derive(Debug)]
#[expect(clippy::large_enum_variant, reason = "it is returned and matched at once")]
pub enum Finished {
    Stored,
    /// Nothing was stored, as a signal has come that the ending must take account of.
    Signalled(Inbox),
}

#[derive(Debug)]
pub struct Signalled {
    pub run: Run,
    pub inbox: Inbox,
    /// The ids of the approval requests that the signal settled.
    pub settled: Vec<String>,
}

/// Which live runs to stop.
#[derive(Debug, Clone)]
pub enum RunSet {
    Of(Principal),
    OfSession(Principal, SessionId),
    /// Those that the key of this name started.
    OfKey(String),
    ChildrenOf(RunId),
    All,
    /// Everyone's that cannot outlive this daemon.
    NotResumable,
}

/// Which runs to list, newest first.
#[derive(Debug, Clone, Default)]
pub struct RunFilter {
    pub session_id: Option<String>,
    pub status: Option<Status>,
    /// Only those that have not ended.
    pub live: bool,
    pub id_prefix: Option<String>,
    /// Only the children of this run.
    pub parent: Option<RunId>,
    /// Only those that are older than this run.
    pub after: Option<String>,
    /// Every principal's, for an admin.
    pub everyone: bool,
    pub limit: u32,
}
