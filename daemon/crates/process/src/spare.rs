//! Confined supervisors that are started ahead, while commands follow each other closely.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::{Error, NetworkNamespace, Supervisor, wire};

/// A spare is started when two are taken within this time, and ends if it stays unused as long.
const BUSY: Duration = Duration::from_secs(1);

/// At most one of each kind. A spare has run nothing, so it knows of no session.
#[derive(Default)]
pub struct Spares {
    confined: Arc<Slot>,
    with_network: Arc<Slot>,
}

impl Spares {
    /// As [`Supervisor::start`].
    pub fn take(&self, confined: bool) -> Result<Arc<Supervisor>, Error> {
        match confined {
            true => self.confined.take(wire::CONFINED),
            false => Supervisor::start(false),
        }
    }

    /// A confined supervisor whose programs share an empty network namespace. It lives on for as
    /// long as the handle on that namespace does.
    pub fn take_with_network(&self) -> Result<(Arc<Supervisor>, NetworkNamespace), Error> {
        self.with_network.take(wire::OWN_NETWORK)?.with_namespace()
    }
}

#[derive(Default)]
struct Slot {
    spare: Mutex<Option<Arc<Supervisor>>>,
    last_taken: Mutex<Option<Instant>>,
}

impl Slot {
    fn take(self: &Arc<Self>, role: &'static str) -> Result<Arc<Supervisor>, Error> {
        let spare = self.spare.lock().take().filter(|spare| spare.is_alive());
        let previous = self.last_taken.lock().replace(Instant::now());
        if previous.is_some_and(|previous| previous.elapsed() < BUSY) {
            tokio::spawn(self.clone().refill(role));
        }
        spare.map_or_else(|| Supervisor::start_as(role), Ok)
    }

    /// A failure is left for the next command to meet and report.
    async fn refill(self: Arc<Self>, role: &'static str) {
        let started = tokio::task::spawn_blocking(move || Supervisor::start_as(role)).await;
        let Ok(Ok(spare)) = started else { return };
        let ours = Arc::downgrade(&spare);
        *self.spare.lock() = Some(spare);
        tokio::time::sleep(BUSY).await;
        self.spare.lock().take_if(|spare| Arc::as_ptr(spare) == ours.as_ptr());
    }
}
