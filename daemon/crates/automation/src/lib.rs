//! Scheduled jobs, inbound webhooks and delivery. They submit ordinary runs, and read how those end.

pub mod delivery;
pub mod jobs;
mod mode;
mod signing;
mod unattended;
pub mod webhooks;

use std::sync::Arc;

use hermes_runs::Runtime;

pub use self::mode::Mode;

/// Starts the automation of each profile that `runtime` opens from now on.
pub fn install(runtime: &Runtime, mode: Mode) {
    runtime.on_open(move |runs| {
        jobs::start(runs, mode, Arc::new(jobs::SystemClock));
        delivery::start(runs);
    });
}
