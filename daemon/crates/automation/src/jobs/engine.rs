//! Reading and writing any job of a profile, and the little that is kept in memory.

use std::sync::{Arc, OnceLock};

use hermes_core::{Job, JobId, Time};
use hermes_runs::{Error, Result, Runs};
use hermes_store::{JobFilter, JobWrite, Refusal, StoreError};
use tokio::sync::{Notify, Semaphore, watch};

use super::clock::{Clock, SystemClock};
use crate::Mode;

/// Firings that ask for a place among the runs at a time. The others wait in line.
const ADMISSIONS: usize = 8;

/// What a profile keeps in memory for its jobs. The jobs themselves are in the store.
pub(super) struct State {
    pub(super) mode: OnceLock<Mode>,
    pub(super) clock: OnceLock<Arc<dyn Clock>>,
    /// When the scheduler must next read the store.
    pub(super) wake_at: watch::Sender<Option<Time>>,
    pub(super) admissions: Semaphore,
    /// Tells a firing that waits for a place among the runs to ask again.
    pub(super) run_ended: Notify,
}

impl Default for State {
    fn default() -> Self {
        let (mode, clock, wake_at, run_ended) = Default::default();
        Self { mode, clock, wake_at, run_ended, admissions: Semaphore::new(ADMISSIONS) }
    }
}

/// Acts on any job of a profile, for the scheduler or for a caller who has been checked.
#[derive(Clone)]
pub(super) struct Engine {
    pub(super) runs: Arc<Runs>,
    pub(super) state: Arc<State>,
}

impl Engine {
    pub(super) fn of(runs: &Arc<Runs>) -> Self {
        Self { runs: runs.clone(), state: runs.state() }
    }

    pub(super) fn is_on_demand(&self) -> bool {
        self.state.mode.get() != Some(&Mode::Service)
    }

    pub(super) fn clock(&self) -> &dyn Clock {
        self.state.clock.get().map_or(&SystemClock, |clock| &**clock)
    }

    pub(super) fn now(&self) -> Time {
        self.clock().now()
    }

    /// Has the scheduler read the store at `time` at the latest.
    pub(super) fn expect(&self, time: Option<Time>) {
        self.state.wake_at.send_if_modified(|known| {
            let earliest = known.iter().copied().chain(time).min();
            std::mem::replace(known, earliest) != earliest
        });
    }

    /// The job, and a write that replaces just this version of it.
    pub(super) async fn load(&self, id: &JobId) -> Result<JobWrite> {
        let stored = self.runs.job_store().jobs(None, JobFilter::Id(id.clone())).await?.pop();
        let stored = stored.ok_or_else(|| Error::JobNotFound(id.to_string()))?;
        Ok(JobWrite {
            job: stored.job?,
            replaces: Some(stored.revision),
            firing: None,
            audit: None,
        })
    }

    /// The job as saved, or `None` if something else has changed it since it was read.
    pub(super) async fn save(&self, write: JobWrite) -> Result<Option<Job>> {
        let job = write.job.clone();
        match self.runs.job_store().save_job(write).await {
            Ok(()) => Ok(Some(job)),
            Err(StoreError::Refused(Refusal::Stale)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Applies `edit` to the newest version of a job. If that returns false, nothing is written.
    pub(super) async fn update(
        &self,
        id: &JobId,
        edit: impl Fn(&mut JobWrite) -> Result<bool>,
    ) -> Result<Job> {
        loop {
            let mut write = self.load(id).await?;
            if !edit(&mut write)? {
                return Ok(write.job);
            }
            if let Some(job) = self.save(write).await? {
                return Ok(job);
            }
        }
    }
}
