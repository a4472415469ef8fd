//! All of a daemon's profiles, and draining them.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use hermes_config::{Config, Profile};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, watch};
use tokio_util::sync::CancellationToken;

use crate::{Error, Result, Runs};

pub struct Runtime {
    pub(crate) config: Config,
    shared: Arc<Shared>,
    /// By profile name.
    slots: Mutex<BTreeMap<String, Arc<Slot>>>,
}

struct Slot {
    profile: Arc<Profile>,
    runs: OnceCell<Arc<Runs>>,
}

/// What all profiles have in common.
#[derive(Default)]
pub(crate) struct Shared {
    active: watch::Sender<usize>,
    draining_since: OnceLock<f64>,
    pub halt: CancellationToken,
}

/// Counts a run as active while it is held.
pub(crate) struct Ticket(Arc<Shared>);

impl Shared {
    pub fn ticket(self: &Arc<Self>) -> Ticket {
        self.active.send_modify(|active| *active += 1);
        Ticket(self.clone())
    }

    pub fn draining_since(&self) -> Option<f64> {
        self.draining_since.get().copied()
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.0.active.send_modify(|active| *active -= 1);
    }
}

impl Runtime {
    /// Opens nothing yet.
    pub fn new(config: Config) -> Arc<Self> {
        Arc::new(Self { config, shared: Arc::default(), slots: Mutex::default() })
    }

    /// A profile's runs; `None` is the active profile. The first call opens its database and
    /// settles what a crash left. One that fails is tried again by the next.
    pub async fn profile(&self, name: Option<&str>) -> Result<Arc<Runs>> {
        let slot = self.slot(self.config.profile(name)?);
        let open = || async {
            if self.shared.halt.is_cancelled() {
                return Err(Error::Draining);
            }
            Runs::open(&self.config, slot.profile.clone(), self.shared.clone()).await
        };
        slot.runs.get_or_try_init(open).await.cloned()
    }

    /// The profiles that have been used since the daemon started.
    pub fn opened(&self) -> Vec<Arc<Runs>> {
        let profiles = self.config.profiles().borrow().clone();
        let mut slots = self.slots.lock();
        slots.retain(|name, _| profiles.contains_key(name));
        slots.values().filter_map(|slot| slot.runs.get().cloned()).collect()
    }

    /// Interrupts a profile's runs and closes its database, so that its home can be moved or
    /// deleted. Its next use opens it again.
    pub async fn close_profile(&self, name: &str) {
        let Some(runs) = self.slots.lock().get(name).and_then(|slot| slot.runs.get().cloned())
        else {
            return;
        };
        runs.interrupt().await;
        runs.store.close().await;
        self.slots.lock().remove(name);
    }

    /// The number of runs, in all profiles, that have not settled.
    pub fn active(&self) -> watch::Receiver<usize> {
        self.shared.active.subscribe()
    }

    /// Refuses new runs from now on. Live ones go on, and can still be read and controlled.
    pub fn refuse_new(&self) {
        self.shared.draining_since.get_or_init(hermes_store::now);
    }

    pub fn is_draining(&self) -> bool {
        self.shared.draining_since().is_some()
    }

    /// Refuses new runs, marks the live ones as interrupted and ends every process. Runs and
    /// sessions can be read until [`Runtime::close`].
    pub async fn interrupt(&self) {
        self.refuse_new();
        self.shared.halt.cancel();
        join_all(self.opened().iter().map(|runs| runs.interrupt())).await;
    }

    /// Closes the databases, which leaves each as one file. It belongs after the interrupt.
    pub async fn close(&self) {
        join_all(self.opened().iter().map(|runs| runs.store.close())).await;
    }

    /// A profile that was deleted and made again is a new one.
    fn slot(&self, profile: Arc<Profile>) -> Arc<Slot> {
        let mut slots = self.slots.lock();
        if let Some(slot) =
            slots.get(profile.name()).filter(|slot| Arc::ptr_eq(&slot.profile, &profile))
        {
            return slot.clone();
        }
        let slot = Arc::new(Slot { profile, runs: OnceCell::new() });
        slots.insert(slot.profile.name().to_owned(), slot.clone());
        slot
    }
}
