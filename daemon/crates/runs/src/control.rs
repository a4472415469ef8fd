//! Looking at runs, and signalling live ones.

use std::sync::Arc;
use std::time::Duration;

use hermes_core::{
    ApprovalChoice, Event, EventKind, OnRestart, Principal, Reason, Run, RunId, Signal,
    SignalError, Status,
};
use hermes_secret::Secret;
use hermes_store::{Cleanup, Phase, RunFilter, RunSet, Signalled};

use crate::reader::Reader;
use crate::{Error, Events, Result, Runs, ids};

/// How long a stop that has taken effect waits to be stored, if no restart could undo it anyway.
const STORE_PATIENCE: Duration = Duration::from_millis(500);

impl Runs {
    pub async fn get(&self, run_id: &str) -> Result<Run> {
        let run = match self.in_memory(run_id) {
            Some(run) => Some(run),
            None => self.store.run(Principal::OWNER, run_id).await?,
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
        let filter = RunFilter { id_prefix: Some(start), limit: 2, ..RunFilter::default() };
        let matches = match digits {
            "" => Vec::new(),
            _ => self.store.runs(Principal::OWNER, filter).await?,
        };
        let run = ids::only(matches, prefix, "run")?;
        self.get(&run.ok_or_else(|| Error::RunNotFound(prefix.to_owned()))?.id).await
    }

    /// Newest first, and without their answers.
    pub async fn list(&self, filter: RunFilter) -> Result<Vec<Run>> {
        let mut runs = self.store.runs(Principal::OWNER, filter).await?;
        for run in runs.iter_mut().filter(|run| !run.status.is_terminal()) {
            if let Some(working) = self.in_memory(&run.id).filter(|it| it.status == run.status) {
                *run = working;
            }
        }
        Ok(runs.into_iter().map(|run| self.shown(run)).collect())
    }

    /// How many runs have not ended.
    pub fn live_count(&self) -> u64 {
        self.store.counts().total()
    }

    /// The run's events from the start, or from the one numbered after `after`.
    pub async fn events(&self, run_id: &str, after: Option<u64>) -> Result<Events> {
        let from = after.map_or(0, |seq| seq.saturating_add(1).min(i64::MAX as u64));
        // Held first, so that whatever happens to the run from here on shows in it.
        let (log, mut last) = (self.logs.of(run_id), None);
        let mut is_live = true;
        if self.registry.working(run_id).is_none() {
            let Run { ending, updated_at, .. } = self.get(run_id).await?;
            is_live = ending.is_none();
            // A reader may have seen events that a crash then lost. It must still learn of the end.
            last = ending.filter(|ending| ending.reason == Reason::Crash).map(|ending| Event {
                seq: from,
                timestamp: updated_at,
                kind: EventKind::Finished(ending),
            });
        }
        let reader = Reader::new(self.store.clone(), run_id.into(), is_live.then_some(log), from);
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
    pub async fn stop(self: &Arc<Self>, run_id: &str) -> Result<Run> {
        let stopping = self.registry.working(run_id).and_then(|live| live.stop(Reason::Stopped));
        let mut run = match stopping.clone() {
            Some(run) => run,
            None => self.get(run_id).await?,
        };
        if !run.status.is_terminal() {
            let stored = self.signal(run_id, Signal::Stop(Reason::Stopped));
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

    /// Asks every live run to stop, and returns their ids, newest first. What ended runs left
    /// running is ended before this returns.
    pub async fn stop_all(self: &Arc<Self>) -> Result<Vec<RunId>> {
        let stopped = self.stop_set(RunSet::Of(Principal::OWNER.clone())).await;
        let ended = self.clean_up(vec![Cleanup::BackgroundJobs]).await;
        stopped.and_then(|stopped| ended.map(|()| stopped))
    }

    pub(crate) async fn stop_set(self: &Arc<Self>, set: RunSet) -> Result<Vec<RunId>> {
        let (runs, ticket) = (self.clone(), self.ticket());
        let stop = tokio::spawn(async move {
            let is_meant = |session| match &set {
                RunSet::OfSession(_, meant) => *meant == session,
                _ => true,
            };
            // The work stops even if the store is stuck. The write is queued first, so that no waiting
            // run starts in the place of one that has been stopped.
            let stop_work = async {
                let working = runs.registry.all_working();
                let meant = working.iter().filter(|live| is_meant(live.lease.session.clone()));
                meant.for_each(|live| drop(live.stop(Reason::Stopped)));
            };
            let (stopped, ()) =
                tokio::join!(biased; runs.store.stop_runs(set.clone(), Reason::Stopped), stop_work);
            let stopped = stopped?;
            for live in stopped.iter().filter_map(|id| runs.registry.working(id)) {
                live.stop(Reason::Stopped);
            }
            runs.reschedule();
            drop(ticket);
            Ok(stopped)
        });
        stop.await.map_err(|error| Error::Internal(error.to_string()))?
    }

    /// Queues text for the model to see after its next tool result. The run's state is checked
    /// before the text is.
    pub async fn steer(self: &Arc<Self>, run_id: &str, text: &str) -> Result<()> {
        match self.get(run_id).await?.status {
            Status::Running => {
                self.signal(run_id, Signal::Steer(text.trim().into())).await.map(drop)
            }
            status => Err(SignalError::NotAcceptingSteer(status).into()),
        }
    }

    /// Answers the named request, else the oldest, or with `all` every one. Returns their ids.
    pub async fn approve(
        self: &Arc<Self>,
        run_id: &str,
        choice: ApprovalChoice,
        request_id: Option<&str>,
        all: bool,
    ) -> Result<Vec<String>> {
        let request_id = request_id.map(str::to_owned);
        Ok(self.signal(run_id, Signal::Answer { choice, request_id, all }).await?.settled)
    }

    /// Hands the agent a secret that it asked for, or `None` to skip it. Nothing stores the value.
    pub async fn answer_secret(
        &self,
        run_id: &str,
        request_id: &str,
        secret: Option<Secret>,
    ) -> Result<()> {
        match self.registry.working(run_id) {
            Some(live) => live.answer_secret(request_id, secret),
            None => self.get(run_id).await.and(Err(SignalError::Ended.into())),
        }
    }

    /// Stores a signal, and has the run's worker, or a new one, act on it.
    pub(crate) async fn signal(
        self: &Arc<Self>,
        run_id: &str,
        signal: Signal,
    ) -> Result<Signalled> {
        let (runs, id) = (self.clone(), RunId::from(run_id));
        // A task of its own, so that a caller who leaves cannot strand a stored signal.
        let delivered = tokio::spawn(async move {
            let signalled = runs.store.signal(Principal::OWNER, &id, signal).await?;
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

    fn in_memory(&self, run_id: &str) -> Option<Run> {
        self.registry.working(run_id)?.view()
    }

    fn shown(&self, mut run: Run) -> Run {
        if run.ending.is_none() {
            run.shutdown_requested_at = self.activity.draining_since();
        }
        run
    }
}

/// For [`RunFilter::status`].
pub fn parse_status(text: &str) -> Result<Status> {
    Status::parse(text).ok_or_else(|| {
        let names = [Status::LIVE, Status::TERMINAL].concat().into_iter().map(Status::as_str);
        Error::invalid("status", format!("must be one of {}", names.collect::<Vec<_>>().join(", ")))
    })
}
