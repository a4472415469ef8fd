//! A run while a worker holds it: its state, and its writes to the store.

mod host;
mod inbox;

use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use hermes_config::Live;
use hermes_core::{
    ApprovalAnswer, CallState, Child, Delegated, Deliver, Delivery, Event, EventKind, Identity,
    Inbox, MessageId, NewChild, OnRestart, PendingApproval, Reason, Run, RunSpec, RunState, Time,
};
use hermes_secret::Secret;
use hermes_store::{Admission, Claim, Commit, Lease, Refusal, Store, StoreError};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::budgets::Budgets;
use crate::digest::Content;
use crate::log::{EventLog, GATHER};
use crate::metrics::Metrics;
use crate::{Error, Outbox, Result};

pub(crate) const RETRY: Duration = Duration::from_secs(1);

/// The large fields are boxed. An ended run's sandbox holds a `Weak` of this, which keeps its own
/// bytes allocated.
pub(crate) struct LiveRun {
    pub lease: Lease,
    pub on_restart: OnRestart,
    pub log: Arc<EventLog>,
    pub cancel: CancellationToken,
    pub suspend: CancellationToken,
    settings: Live,
    /// The same under its submitter's policy, once its spec has been loaded.
    restricted: OnceLock<Live>,
    /// Once its spec has been loaded.
    pub submitter: OnceLock<Identity>,
    pub traced: OnceLock<hermes_traces::Request>,
    /// Likewise.
    pub deliver: OnceLock<Option<Deliver>>,
    outbox: Arc<Outbox>,
    has_staged: Notify,
    /// The spec that its children start from, once its own has been loaded.
    pub template: Box<OnceLock<RunSpec>>,
    pub is_child: bool,
    runs: Weak<dyn Family>,
    store: Arc<dyn Store>,
    budgets: Arc<Budgets>,
    metrics: Arc<Metrics>,
    inbox_changed: Notify,
    state: Box<Mutex<State>>,
}

/// What a live run asks of its profile's runs, for its parent and its children.
pub(crate) trait Family: Send + Sync {
    /// What the store needs to start the children of one call.
    fn plan(
        &self,
        parent: &LiveRun,
        template: &RunSpec,
        children: Vec<NewChild>,
    ) -> Result<Vec<(Child, Admission)>>;

    fn wake(&self);
}

/// What a worker gives a [`LiveRun`] besides its claim.
pub(crate) struct WorkerResources {
    pub runs: Weak<dyn Family>,
    pub store: Arc<dyn Store>,
    pub budgets: Arc<Budgets>,
    pub metrics: Arc<Metrics>,
    pub outbox: Arc<Outbox>,
    pub log: Arc<EventLog>,
    pub settings: Live,
    pub draining: CancellationToken,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Working,
    /// The work is over, and the ending is being stored.
    Ending,
    /// The run is going back to the store. What it is told from now on is for the next worker.
    Released,
    Ended,
}

struct State {
    /// Its status and approval are worked out when it is read.
    run: Run,
    stage: Stage,
    /// As far as it has been announced.
    inbox: Inbox,
    /// The position in the steering up to which the agent has taken it.
    steered: usize,
    /// As of the last step.
    stored: RunState,
    /// When the request that an earlier worker put times out.
    answer_by: Option<Time>,
    secrets: Vec<(String, oneshot::Sender<Option<Secret>>)>,
    streamed: Content,
    /// For the outbox, with the next commit.
    staged: Vec<Delivery>,
}

/// What a run's ending must take account of.
pub(crate) struct Closing {
    pub run: Run,
    pub stop: Option<Reason>,
    pub pending_steer: Option<String>,
    pub delegated: Delegated,
    pub revision: u64,
    pub events: Vec<Arc<Event>>,
    pub next_seq: u64,
}

impl State {
    fn view(&self) -> Run {
        match self.run.ending {
            Some(_) => self.run.clone(),
            None => {
                let (status, approval) = (self.inbox.status(true), self.inbox.waiting().cloned());
                let question = self.inbox.open_question().cloned();
                Run { status, approval, question, ..self.run.clone() }
            }
        }
    }

    fn answer(&self, request_id: &str) -> Option<ApprovalAnswer> {
        let asked = self.inbox.approvals.iter().find(|it| it.pending.request_id == request_id);
        asked.map_or(Some(ApprovalAnswer::Stopped), |approval| approval.answer)
    }
}

impl LiveRun {
    /// Announces what has happened to the run since its last worker.
    pub fn new(claim: &Claim, resources: WorkerResources) -> Arc<Self> {
        let WorkerResources { runs, store, budgets, metrics, outbox, log, settings, draining } =
            resources;
        let on_restart = claim.run.on_restart;
        let mut known =
            Inbox { revision: 0, stop: None, owed_events: Vec::new(), ..claim.inbox.clone() };
        // Of a run that a crash ended, readers hear nothing but the end.
        let announced =
            (claim.inbox.stop == Some(Reason::Crash)).then_some(ApprovalAnswer::Stopped);
        known.approvals.iter_mut().for_each(|approval| approval.answer = announced);
        log.begin(claim.next_seq);
        let live = Self {
            lease: claim.lease.clone(),
            on_restart,
            log,
            cancel: CancellationToken::new(),
            suspend: if on_restart == OnRestart::Resume { draining } else { Default::default() },
            settings,
            restricted: OnceLock::new(),
            traced: OnceLock::new(),
            submitter: OnceLock::new(),
            deliver: OnceLock::new(),
            outbox,
            has_staged: Notify::new(),
            template: Box::default(),
            is_child: claim.run.parent.is_some(),
            runs,
            store,
            budgets,
            metrics,
            inbox_changed: Notify::new(),
            state: Box::new(Mutex::new(State {
                run: claim.run.clone(),
                stage: Stage::Working,
                inbox: known,
                steered: 0,
                stored: claim.state.clone(),
                answer_by: claim.answer_by,
                secrets: Vec::new(),
                streamed: Content::default(),
                staged: Vec::new(),
            })),
        };
        let mut state = live.state.lock();
        if claim.resumed && claim.inbox.stop.is_none() && claim.goes_on() {
            live.announce(&mut state, EventKind::Resumed {});
            // The crash may have come before the request reached a reader, or the store.
            let is_ours =
                |it: &&PendingApproval| claim.state.call == CallState::Asking((*it).clone());
            if let Some(pending) = claim.inbox.waiting().filter(is_ours) {
                live.announce(&mut state, EventKind::ApprovalRequested(pending.clone()));
            }
        }
        live.follow(&mut state, claim.inbox.clone());
        drop(state);
        Arc::new(live)
    }

    pub fn settings(&self) -> Live {
        self.restricted.get().unwrap_or(&self.settings).clone()
    }

    pub fn restrict(&self, settings: Live) {
        self.restricted.get_or_init(|| settings);
    }

    /// `None` if the store knows better: the run has gone back there, or children write to its inbox.
    pub fn view(&self) -> Option<Run> {
        let state = self.state.lock();
        let follows_children = state.stage == Stage::Working
            && state.inbox.stop.is_none()
            && state.inbox.children.any_is_live();
        (state.stage != Stage::Released && !follows_children).then(|| state.view())
    }

    pub fn has_children(&self) -> bool {
        self.state.lock().inbox.children.are_awaited()
    }

    /// After a write that may have given the run's parent or children something to do.
    fn wake_family(&self) {
        if let Some(runs) = self.runs.upgrade() {
            runs.wake();
        }
    }

    fn announce(&self, state: &mut State, kind: EventKind) {
        state.run.updated_at = Time::now();
        state.run.last_event = Some(kind.name());
        self.log.push(kind, state.run.updated_at);
    }

    /// Lets the run go back to the store. Returns false if it has been stopped, and must end.
    pub fn release(&self) -> bool {
        let mut state = self.state.lock();
        if state.inbox.stop.is_none() {
            state.stage = Stage::Released;
        }
        state.stage == Stage::Released
    }

    /// From here on the agent is not heard. A signal may still come until the ending is stored.
    pub fn close(&self) -> Closing {
        let mut state = self.state.lock();
        state.stage = Stage::Ending;
        let inbox = state.inbox.clone();
        self.follow(&mut state, inbox);
        let (events, next_seq) = self.log.unstored();
        Closing {
            run: state.view(),
            stop: state.inbox.stop.clone(),
            pending_steer: state.inbox.steering.after(state.steered).map(str::to_owned),
            delegated: state.inbox.children.delegated,
            revision: state.inbox.revision,
            events,
            next_seq,
        }
    }

    /// Tells readers of the end.
    pub fn end(&self, run: Run, last: Arc<Event>) {
        let mut state = self.state.lock();
        (state.run, state.stage) = (run, Stage::Ended);
        self.log.end(last);
    }

    pub fn stored_state(&self) -> RunState {
        self.state.lock().stored.clone()
    }

    /// All the text that the run has streamed.
    pub fn streamed(&self) -> Content {
        self.state.lock().streamed.clone()
    }

    /// Counts text that an earlier worker streamed.
    pub fn add_streamed(&self, text: &str) {
        self.state.lock().streamed.push(text);
    }

    pub fn answer_secret(&self, request_id: &str, secret: Option<Secret>) -> Result<()> {
        let not_pending = || Error::from(hermes_core::SignalError::NotPending);
        let mut state = self.state.lock();
        let index = state.secrets.iter().position(|(id, _)| id == request_id);
        let (_, asker) = state.secrets.swap_remove(index.ok_or_else(not_pending)?);
        asker.send(secret).map_err(|_| not_pending())
    }

    pub fn staged(&self) -> Vec<Delivery> {
        self.state.lock().staged.clone()
    }

    /// Stores `commit` with the events so far. Dropping it in mid-write loses nothing.
    pub async fn store(&self, commit: Commit) -> Result<Vec<MessageId>, StoreError> {
        let (events, below) = self.log.unstored();
        // No run may resume from a step that says it was stopped.
        let stop = self.state.lock().inbox.stop.clone();
        let concerns_family =
            !commit.children.is_empty() || (self.is_child && commit.ask.is_some());
        let mut outgoing = self.staged();
        if let Some(pending) = &commit.ask {
            outgoing.extend(self.outbox.approval_notices(&self.state.lock().run, pending));
        }
        if let Some(pending) = &commit.question {
            outgoing.extend(self.outbox.question_notices(&self.state.lock().run, pending));
        }
        let commit = Commit { events, stop, outgoing: outgoing.clone(), ..commit };
        let committed = self.store.commit(&self.lease, commit).await;
        let committed = committed.inspect_err(|_| self.log.note_store_failure())?;
        self.state.lock().staged.retain(|staged| outgoing.iter().all(|it| it.id != staged.id));
        self.outbox.note_added(&outgoing);
        self.log.note_stored(below);
        self.receive(committed.inbox);
        if concerns_family {
            self.wake_family();
        }
        Ok(committed.message_ids)
    }

    /// Stores events as they come. Returns if another worker has taken the run over.
    pub async fn keep_storing(&self) {
        loop {
            tokio::select! {
                () = self.log.until_worth_storing() => {}
                () = async { self.has_staged.notified().await; sleep(GATHER).await } => {}
            }
            match Box::pin(self.store(Commit::default())).await {
                Ok(_) => {}
                Err(StoreError::Refused(Refusal::LeaseLost)) => return,
                Err(_) => sleep(RETRY).await,
            }
        }
    }
}
