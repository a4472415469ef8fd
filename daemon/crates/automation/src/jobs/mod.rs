//! Scheduled jobs: runs that start at a time, with the rights of whoever wrote them.
//!
//! A firing takes three steps, each of which any daemon may take or repeat. It is written into the
//! job, which moves the job's next time on. Its run is submitted under an idempotency key. When
//! the run has ended, the result is written into the job.

mod caller;
mod change;
mod check;
mod clock;
mod engine;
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

use std::sync::Arc;

use hermes_runs::Runs;

pub use self::caller::Jobs;
pub use self::change::{CLEARABLE, JobChange, options_of};
pub use self::clock::{Clock, SystemClock};
use self::engine::Engine;
pub use self::health::diagnose;
pub use self::manage::Listing;
pub use self::save::Saved;
pub use self::schedule::{iso_time, profile_zone, zone_name, zone_of};
use crate::Mode;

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
