//! Looking at runs, and signalling live ones.

use std::sync::Arc;
use std::time::Duration;

use hermes_core::{
    Action, Actor, ApprovalChoice, AuditEntry, Event, EventKind, OnRestart, Principal, Reason, Run,
    RunId, Scope, Signal, SignalError, Status,
};
use hermes_secret::Secret;
use hermes_store::{Cleanup, Phase, RunFilter, RunSet, Signalled};

use crate::live::LiveRun;
use crate::reader::Reader;
use crate::{Error, Events, Result, Runs, UserRuns, ids};

/// How long a stop that has taken effect waits to be stored, if no restart could undo it anyway.
const STORE_PATIENCE: Duration = Duration::from_millis(500);
const MAX_ANSWER_BYTES: usize = 64 << 10;

impl UserRuns {
    pub async fn get(&self, run_id: &str) -> Result<Run> {
        let run = match self.in_memory(run_id) {
            Some(run) => Some(run),
            None => self.store.run(&self.owner_of(run_id).await?, run_id).await?,
        };
        Ok(self.shown(run.ok_or_else(|| Error::RunNotFound(run_id.to_owned()))?))
    }

    /// The run whose id starts with `prefix`, with or without `run_`.
    pub async fn find(&self, prefix: &str) -> Result<Run> {
        let digits = prefix.strip_prefix(ids::RUN_PREFIX).unwrap_or(prefix);
        let start = format!("{}{digits}", ids::RUN_PREFIX);
        // Stopping a run must not depend on a database that is stuck or damaged.
        if let Some(run) = self.in_memory(&start) {
            return Ok(self.shown(run));
        }
        let matches = match digits {
            "" => Vec::new(),
            _ => self.starting_with(start).await?,
        };
        let run = ids::only(matches, prefix, "run")?;
        self.get(&run.ok_or_else(|| Error::RunNotFound(prefix.to_owned()))?.id).await
    }

    /// Newest first, and without their answers.
    pub async fn list(&self, filter: RunFilter) -> Result<Vec<Run>> {
        let (owner, everyone) = self.listed();
        let session_id = filter.session_id.as_deref().map(|name| self.stored_id(name).1.into());
        let mut runs = self.store.runs(owner, RunFilter { session_id, everyone, ..filter }).await?;
        for run in runs.iter_mut().filter(|run| !run.status.is_terminal()) {
            if let Some(working) = self.in_memory(&run.id).filter(|it| it.status == run.status) {
                *run = working;
            }
        }
        Ok(runs.into_iter().map(|run| self.shown(run)).collect())
    }

    /// The run's events from the start, or from the one numbered after `after`.
    pub async fn events(&self, run_id: &str, after: Option<u64>) -> Result<Events> {
        let from = after.map_or(0, |seq| seq.saturating_add(1).min(i64::MAX as u64));
        // Held first, so that whatever happens to the run from here on shows in it.
        let (log, mut last) = (self.logs.of(run_id), None);
        let mut is_live = true;
        if self.working(run_id).is_none() {
            let Run { ending, updated_at, .. } = self.get(run_id).await?;
            is_live = ending.is_none();
            // A reader may have seen events that a crash then lost. It must still learn of the end.
            last = ending.filter(|ending| ending.reason == Reason::Crash).map(|ending| Event {
                seq: from,
                timestamp: updated_at,
                kind: EventKind::Finished(ending),
            });
        }
        let owner = self.owner_of(run_id).await?;
        let reader =
            Reader::new(self.store.clone(), owner, run_id.into(), is_live.then_some(log), from);
        Ok(reader.ending_with(last).into_events())
    }

    /// Returns the run once it has ended, or fails if the daemon leaves it to the next one.
    pub async fn wait(&self, run_id: &str) -> Result<Run> {
        let log = self.logs.of(run_id);
        let mut run = self.get(run_id).await?;
        if !run.status.is_terminal() {
            log.until_ended().await;
            run = self.get(run_id).await?;
        }
        if run.status.is_terminal() { Ok(run) } else { Err(Error::Suspended) }
    }

    /// Asks a run to stop and returns it, `Stopping`, at once. Of a run that has ended, only what
    /// it left running is ended.
    pub async fn stop(&self, run_id: &str) -> Result<Run> {
        let stopping = self.working(run_id).and_then(|live| live.stop(Reason::Stopped));
        let mut run = match stopping.clone() {
            Some(run) => run,
            None => self.get(run_id).await?,
        };
        if !run.status.is_terminal() {
            let stored = self.signal(run_id, Signal::Stop(Reason::Stopped), self.actor());
            if stopping.is_some() && run.on_restart == OnRestart::Interrupt {
                let _ = tokio::time::timeout(STORE_PATIENCE, stored).await;
                return Ok(self.shown(run));
            }
            run = match stored.await {
                Ok(signalled) => signalled.run,
                Err(Error::Signal(SignalError::Ended)) if stopping.is_some() => run,
                Err(Error::Signal(SignalError::Ended)) => self.wait(run_id).await?,
                Err(error) => return Err(error),
            };
        }
        if run.status.is_terminal() {
            self.clean_up(vec![Cleanup::Run(run.id.clone())]).await?;
        }
        Ok(self.shown(run))
    }

    /// Asks every live run that the caller lists to stop, and returns their ids, newest first. What ended runs left
    /// running is ended before this returns.
    pub async fn stop_all(&self) -> Result<Vec<RunId>> {
        let (set, jobs) = match self.listed() {
            (_, true) => (RunSet::All, Cleanup::BackgroundJobs),
            (user, false) => (RunSet::Of(user.clone()), Cleanup::JobsOfUser(user.clone())),
        };
        let stopped = self.stop_set(set, Reason::Stopped, self.actor()).await;
        let ended = self.clean_up(vec![jobs]).await;
        stopped.and_then(|stopped| ended.map(|()| stopped))
    }

    /// How many background jobs of the runs that the caller lists are running here.
    pub fn background_jobs(&self) -> usize {
        let (user, everyone) = self.listed();
        self.runs_with_jobs((!everyone).then_some(user)).len()
    }

    /// Queues text for the model to see after its next tool result. The run's state is checked
    /// before the text is.
    pub async fn steer(&self, run_id: &str, text: &str) -> Result<()> {
        let status = self.get(run_id).await?.status;
        self.may_steer(run_id).await?;
        match status {
            Status::Running => {
                self.signal(run_id, Signal::Steer(text.trim().into()), self.actor()).await.map(drop)
            }
            status => Err(SignalError::NotAcceptingSteer(status).into()),
        }
    }

    /// Answers the run's question, if it is the named one. Returns its id.
    pub async fn answer_question(
        &self,
        run_id: &str,
        request_id: Option<&str>,
        text: &str,
    ) -> Result<String> {
        let (owner, _) = self.stored_id(&self.get(run_id).await?.session_id);
        self.may_steer(run_id).await?;
        let invalid = |problem| Error::coded("answer", "invalid_clarify_answer", problem);
        let text = match text.trim() {
            "" => return Err(invalid("is empty")),
            text if text.len() > MAX_ANSWER_BYTES => return Err(invalid("is over 64 KiB")),
            // The inbox and the events keep it.
            text => self.masker_of(&owner).await?.mask(text).into_owned(),
        };
        let signal = Signal::Reply { text, request_id: request_id.map(str::to_owned) };
        match self.signal(run_id, signal, self.actor()).await {
            Err(Error::Signal(SignalError::Ended)) => Err(SignalError::NoQuestion.into()),
            signalled => Ok(signalled?.settled.concat()),
        }
    }

    /// Answers the named request, else the oldest, or with `all` every one, its descendants'
    /// included. Returns their ids.
    pub async fn approve(
        &self,
        run_id: &str,
        choice: ApprovalChoice,
        request_id: Option<&str>,
        all: bool,
    ) -> Result<Vec<String>> {
        match self.approve_own(run_id, choice, request_id, all).await {
            Err(Error::Signal(SignalError::NotPending)) => {
                self.approve_below(run_id, choice, request_id, all).await
            }
            outcome => outcome,
        }
    }

    pub(crate) async fn approve_own(
        &self,
        run_id: &str,
        choice: ApprovalChoice,
        request_id: Option<&str>,
        all: bool,
    ) -> Result<Vec<String>> {
        let request_id = request_id.map(str::to_owned);
        Ok(self
            .signal(run_id, Signal::Answer { choice, request_id, all }, self.actor())
            .await?
            .settled)
    }

    /// Hands the agent a secret that it asked for, or `None` to skip it. Nothing stores the value.
    pub async fn answer_secret(
        &self,
        run_id: &str,
        request_id: &str,
        secret: Option<Secret>,
    ) -> Result<()> {
        match self.working(run_id) {
            Some(live) => live.answer_secret(request_id, secret),
            None => self.get(run_id).await.and(Err(SignalError::Ended.into())),
        }
    }

    /// Stores a signal, and has the run's worker, or a new one, act on it. With `by` it is audited.
    pub(crate) async fn signal(
        &self,
        run_id: &str,
        signal: Signal,
        by: Option<Actor>,
    ) -> Result<Signalled> {
        let (runs, id) = (self.runs.clone(), RunId::from(run_id));
        let owner = self.owner_of(run_id).await?;
        // A task of its own, so that a caller who leaves cannot strand a stored signal.
        let delivered = tokio::spawn(async move {
            let stopper = by.clone().filter(|_| matches!(signal, Signal::Stop(_)));
            let signalled = runs.store.signal(&owner, &id, signal, by).await.map_err(Error::from);
            // A stop acts before it is stored, and the run's end may overtake it.
            if let (Err(Error::Signal(SignalError::Ended)), Some(actor)) = (&signalled, stopper) {
                runs.record(vec![AuditEntry::of_run(actor, Action::RunStop, &id, &owner)]).await;
            }
            let signalled = signalled?;
            if let Some(live) = runs.registry.working(&id) {
                live.receive(signalled.inbox.clone());
            }
            if runs.store.counts().of(|phase, _, _| matches!(phase, Phase::Ready | Phase::Stopped))
                > 0
            {
                // If this fails, the scheduler tries again.
                let _ = runs.claim().await;
                runs.reschedule();
            }
            Ok(signalled)
        });
        delivered.await.map_err(|error| Error::Internal(error.to_string()))?
    }

    pub(crate) fn actor(&self) -> Option<Actor> {
        Some(self.identity.actor())
    }

    /// A run that the caller may see, if it has a worker here.
    fn working(&self, run_id: &str) -> Option<Arc<LiveRun>> {
        self.registry.working(run_id).filter(|live| self.identity.sees(&live.lease.owner))
    }

    fn in_memory(&self, run_id: &str) -> Option<Run> {
        self.working(run_id)?.view()
    }

    /// The principal under which to look for a run: the caller's, unless an admin names another's.
    pub(crate) async fn owner_of(&self, run_id: &str) -> Result<Principal> {
        if !self.identity.has(Scope::Admin) {
            return Ok(self.principal().clone());
        }
        if let Some(live) = self.working(run_id) {
            return Ok(live.lease.owner.clone());
        }
        let found = self.starting_with(run_id.to_owned()).await?.pop();
        Ok(found.map_or_else(|| self.principal().clone(), |run| run.session_id.owner()))
    }

    /// Up to two of the runs that the caller may see.
    async fn starting_with(&self, start: String) -> Result<Vec<Run>> {
        let everyone = self.identity.has(Scope::Admin);
        let filter = RunFilter { id_prefix: Some(start), everyone, limit: 2, ..Default::default() };
        Ok(self.store.runs(self.principal(), filter).await?)
    }
}

impl Runs {
    /// How many runs have not ended.
    pub fn live_count(&self) -> u64 {
        self.store.counts().total()
    }

    pub(crate) async fn stop_set(
        self: &Arc<Self>,
        set: RunSet,
        reason: Reason,
        by: Option<Actor>,
    ) -> Result<Vec<RunId>> {
        let (runs, ticket) = (self.clone(), self.ticket());
        let stop = tokio::spawn(async move {
            let is_meant = |live: &&Arc<LiveRun>| match &set {
                RunSet::Of(owner) => live.lease.owner == *owner,
                RunSet::OfSession(owner, session) => {
                    live.lease.owner == *owner && live.lease.session == *session
                }
                RunSet::All => true,
                // Only the store knows which these are.
                RunSet::OfKey(_) | RunSet::ChildrenOf(_) | RunSet::NotResumable => false,
            };
            // The work stops even if the store is stuck. The write is queued first, so that no waiting
            // run starts in the place of one that has been stopped.
            let stop_work = async {
                let working = runs.registry.all_working();
                let meant = working.iter().filter(is_meant);
                meant.for_each(|live| drop(live.stop(reason.clone())));
            };
            let (stopped, ()) = tokio::join!(biased; runs.store.stop_runs(set.clone(), reason.clone(), by), stop_work);
            let stopped = stopped?;
            for live in stopped.iter().filter_map(|id| runs.registry.working(id)) {
                live.stop(reason.clone());
            }
            runs.reschedule();
            drop(ticket);
            Ok(stopped)
        });
        stop.await.map_err(|error| Error::Internal(error.to_string()))?
    }
}

/// For [`RunFilter::status`].
pub fn parse_status(text: &str) -> Result<Status> {
    Status::parse(text).ok_or_else(|| {
        let names = Status::LIVE.into_iter().chain(Status::TERMINAL).map(Status::as_str);
        Error::invalid("status", format!("must be one of {}", names.collect::<Vec<_>>().join(", ")))
    })
}
