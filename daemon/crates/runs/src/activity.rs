//! What all of a daemon's profiles have in common: how many runs are live, and its shutdown.

use std::sync::{Arc, OnceLock};

use hermes_core::Time;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

#[derive(Default)]
pub(crate) struct Activity {
    /// The runs that the daemon would wait for if it were to stop now.
    pub active: watch::Sender<usize>,
    draining_since: OnceLock<Time>,
    /// No new run is taken, and those that can resume are suspended.
    pub draining: CancellationToken,
    /// The wait for runs is over.
    pub halt: CancellationToken,
}

impl Activity {
    pub fn start_draining(&self) {
        self.draining_since.get_or_init(Time::now);
        self.draining.cancel();
    }

    pub fn draining_since(&self) -> Option<Time> {
        self.draining_since.get().copied()
    }
}

/// A part of [`Activity::active`], which is taken off again when it is dropped.
pub(crate) struct Share {
    activity: Arc<Activity>,
    runs: Mutex<usize>,
}

impl Share {
    pub fn new(activity: &Arc<Activity>, runs: usize) -> Self {
        let share = Self { activity: activity.clone(), runs: Mutex::new(0) };
        share.set(|| runs);
        share
    }

    /// `count` is called under a lock, so that an older count cannot replace a newer one.
    pub fn set(&self, count: impl FnOnce() -> usize) {
        let mut runs = self.runs.lock();
        let before = std::mem::replace(&mut *runs, count());
        if before != *runs {
            self.activity.active.send_modify(|active| *active = *active + *runs - before);
        }
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(|| 0);
    }
}
