//! Gives workers to the stored runs that can go on. It sleeps until something has changed or is due.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;

use hermes_core::{OnRestart, Reason, Time};
use hermes_store::{ClaimRequest, Phase, RunSet};
use tokio::time::sleep;

use crate::live::RETRY;
use crate::log::EventLog;
use crate::{Error, Result, Runs};

/// Runs claimed in one transaction.
const BATCH: u32 = 256;

/// What one round of claims did.
pub(crate) struct Round {
    /// Of the runs that were claimed only to be ended.
    ending: Vec<Arc<EventLog>>,
    is_last: bool,
    next_due: Option<Time>,
}

impl Runs {
    /// Call it after a change that may let a stored run go on.
    pub(crate) fn reschedule(&self) {
        let (counts, is_draining) =
            (|| self.own_counts(), || self.activity.draining.is_cancelled());
        self.resting.set(|| {
            let is_held = self.is_held();
            // A run that is behind another goes on only if that one is waited for.
            let is_awaited = |phase, _, on_restart| match phase {
                _ if self.halt.is_cancelled() => false,
                Phase::Working => false,
                Phase::Stopped => true,
                _ if is_held => false,
                Phase::Behind => !is_draining(),
                Phase::Ready | Phase::Parked => {
                    !is_draining() || on_restart == OnRestart::Interrupt
                }
            };
            counts().of(is_awaited) as usize
        });
        if self.has_resting_runs() {
            self.changed.notify_one();
        }
    }

    /// With no readable configuration, a stored run would go on without its sandbox and its rules.
    fn is_held(&self) -> bool {
        self.profile.snapshot().refuses_runs().is_some()
    }

    fn has_resting_runs(&self) -> bool {
        self.store.counts().of(|phase, _, _| phase != Phase::Working) > 0
    }

    pub(crate) async fn keep_scheduling(self: &Arc<Self>) -> Infallible {
        let mut settings = self.profile.subscribe();
        loop {
            let due = match self.claim_all().await {
                Ok(due) => due,
                Err(error) => {
                    tracing::debug!("waiting runs could not be claimed: {error}");
                    Some(Time::now() + RETRY)
                }
            };
            let until_due = async {
                let Some(due) = due else { return pending().await };
                sleep(due.since(Time::now())).await;
            };
            tokio::select! {
                () = self.changed.notified() => {}
                Ok(()) = settings.changed() => self.reschedule(),
                () = until_due => {}
            }
        }
    }

    /// Returns when something is next due.
    async fn claim_all(self: &Arc<Self>) -> Result<Option<Time>> {
        while self.has_resting_runs() {
            let round = self.claim().await?;
            if round.is_last {
                return Ok(round.next_due);
            }
        }
        Ok(None)
    }

    /// Starts workers for one batch of runs.
    pub(crate) async fn claim(self: &Arc<Self>) -> Result<Round> {
        let (runs, ticket) = (self.clone(), self.ticket());
        // A task of its own, so that a caller who leaves cannot strand a claimed run.
        let round = tokio::spawn(async move {
            let draining = runs.activity.draining.is_cancelled() || runs.halt.is_cancelled();
            let limits = runs.limits(&runs.profile.snapshot());
            let request =
                ClaimRequest { limits, batch: BATCH, draining, only_stopped: runs.is_held() };
            let claims = runs.store.claim(request).await?;
            let (claimed, mut ending) = (claims.runs.len(), Vec::new());
            for claim in claims.runs {
                ending.extend(claim.inbox.stop.is_some().then(|| runs.logs.of(&claim.run.id)));
                runs.start_worker(claim, runs.ticket());
            }
            if claimed > 0 {
                runs.reschedule();
            }
            drop(ticket);
            Ok(Round { ending, is_last: claimed < BATCH as usize, next_due: claims.next_due })
        });
        round.await.map_err(|error| Error::Internal(error.to_string()))?
    }

    /// Returns once every run that has been told to stop, and has no worker, has ended.
    async fn end_stopped(self: &Arc<Self>) -> Result<()> {
        while self.own_counts().in_phase(Phase::Stopped) > 0 {
            for log in self.claim().await?.ending {
                log.until_ended().await;
            }
        }
        Ok(())
    }

    /// Takes up what an earlier daemon left.
    pub(crate) async fn take_up(self: &Arc<Self>) -> Result<()> {
        self.reschedule();
        self.end_stopped().await?;
        self.claim_all().await.map(drop)
    }

    /// Once the profile has halted: ends the runs that cannot resume, and waits for every worker.
    pub(crate) async fn wind_up(self: &Arc<Self>) -> Result<()> {
        self.workers.close();
        let is_left = |phase, _, on_restart| {
            phase == Phase::Stopped
                || (phase != Phase::Working && on_restart == OnRestart::Interrupt)
        };
        loop {
            if self.own_counts().of(is_left) > 0 {
                self.store.stop_runs(RunSet::NotResumable, Reason::Shutdown, None).await?;
                self.end_stopped().await?;
            }
            self.workers.wait().await;
            if self.own_counts().of(is_left) == 0 {
                return Ok(());
            }
        }
    }
}
