//! Scheduled jobs: runs that start at a time, with the rights of whoever wrote them.
//!
//! A firing takes three steps, each of which any daemon may take or repeat. It is written into the
//! job, which moves the job's next time on. Its run is submitted under an idempotency key. When
//! the run has ended, the result is written into the job.

mod change;
mod check;
mod clock;
mod firing;
#[cfg(test)]
mod fuzz;
mod health;
mod manage;
mod output;
mod plan;
pub mod python;
mod reach;
mod request;
mod save;
mod schedule;
mod scheduler;
mod submission;
mod tool;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use hermes_core::{Author, Job, JobId, Time};
use hermes_runs::{Error, Result, Runs, UserRuns};
use hermes_store::{JobFilter, JobWrite, Refusal, StoreError};
use tokio::sync::{Notify, Semaphore, watch};

pub use self::change::{CLEARABLE, JobChange, options_of};
pub use self::clock::{Clock, SystemClock};
pub use self::health::diagnose;
pub use self::manage::Listing;
pub use self::save::Saved;
pub use self::schedule::{iso_time, profile_zone, zone_name, zone_of};
use crate::Mode;

/// Firings that ask for a place among the runs at a time. The others wait in line.
const ADMISSIONS: usize = 8;

/// A profile's jobs as one caller sees them. The door checks the caller's scopes.
pub struct Jobs {
    engine: Engine,
    user: UserRuns,
    author: Author,
    /// An admin sees every user's jobs.
    sees_all: bool,
    /// The only directories that the caller may name, if there is a limit.
    workdirs: Option<Vec<PathBuf>>,
    /// For a job that names none, where `terminal.cwd` may be beyond the caller's reach.
    own_workdir: Option<PathBuf>,
}

/// What a profile keeps in memory for its jobs. The jobs themselves are in the store.
struct State {
    mode: OnceLock<Mode>,
    clock: OnceLock<Arc<dyn Clock>>,
    /// When the scheduler must next read the store.
    wake_at: watch::Sender<Option<Time>>,
    admissions: Semaphore,
    /// Tells a firing that waits for a place among the runs to ask again.
    run_ended: Notify,
}

impl Default for State {
    fn default() -> Self {
        let (mode, clock, wake_at, run_ended) = Default::default();
        Self { mode, clock, wake_at, run_ended, admissions: Semaphore::new(ADMISSIONS) }
    }
}

/// Acts on any job of a profile, for the scheduler or for a caller who has been checked.
#[derive(Clone)]
struct Engine {
    runs: Arc<Runs>,
    state: Arc<State>,
}

/// Offers the `cronjob` tool, and fires the profile's jobs by `clock`.
pub fn start(runs: &Arc<Runs>, mode: Mode, clock: Arc<dyn Clock>) {
    let engine = Engine::of(runs);
    engine.state.mode.get_or_init(|| mode);
    engine.state.clock.get_or_init(|| clock);
    runs.agent().add_tool(Arc::new(tool::CronJob::new(runs)));
    match mode {
        Mode::Service => runs.spawn(scheduler::keep_firing(engine)),
        Mode::OnDemand => runs.spawn(scheduler::end_firings(engine)),
    }
}

impl Engine {
    fn of(runs: &Arc<Runs>) -> Self {
        Self { runs: runs.clone(), state: runs.state() }
    }

    fn is_on_demand(&self) -> bool {
        self.state.mode.get() != Some(&Mode::Service)
    }

    fn clock(&self) -> &dyn Clock {
        self.state.clock.get().map_or(&SystemClock, |clock| &**clock)
    }

    fn now(&self) -> Time {
        self.clock().now()
    }

    /// Has the scheduler read the store at `time` at the latest.
    fn expect(&self, time: Option<Time>) {
        self.state.wake_at.send_if_modified(|known| {
            let earliest = known.iter().copied().chain(time).min();
            std::mem::replace(known, earliest) != earliest
        });
    }

    /// The job, and a write that replaces just this version of it.
    async fn load(&self, id: &JobId) -> Result<JobWrite> {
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
    async fn save(&self, write: JobWrite) -> Result<Option<Job>> {
        let job = write.job.clone();
        match self.runs.job_store().save_job(write).await {
            Ok(()) => Ok(Some(job)),
            Err(StoreError::Refused(Refusal::Stale)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// Applies `edit` to the newest version of a job. If that returns false, nothing is written.
    async fn update(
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
