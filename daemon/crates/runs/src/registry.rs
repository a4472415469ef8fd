//! What this daemon holds in memory for runs.

use std::collections::HashMap;
use std::sync::Arc;

use hermes_config::Live;
use hermes_core::RunId;
use parking_lot::Mutex;

use crate::bookmarks::ClientView;
use crate::live::LiveRun;

/// What is known of a run and not stored. A restart loses it.
#[derive(Clone, Default)]
pub(crate) struct Unstored {
    /// The settings under its caller's environment.
    pub settings: Option<Live>,
    /// A command that holds a known secret. The stored one is masked.
    pub script: Option<String>,
    pub view: Option<Arc<ClientView>>,
}

#[derive(Default)]
pub(crate) struct Registry {
    /// A run stays here until its worker has stored its end, or has given it up.
    working: Mutex<HashMap<RunId, Arc<LiveRun>>>,
    unstored: Mutex<HashMap<RunId, Unstored>>,
}

impl Registry {
    pub fn working(&self, id: &str) -> Option<Arc<LiveRun>> {
        self.working.lock().get(id).cloned()
    }

    pub fn all_working(&self) -> Vec<Arc<LiveRun>> {
        self.working.lock().values().cloned().collect()
    }

    pub fn enter(&self, live: Arc<LiveRun>) {
        self.working.lock().insert(live.lease.run.clone(), live);
    }

    /// The next worker may have entered already.
    pub fn leave(&self, live: &Arc<LiveRun>) {
        let mut working = self.working.lock();
        if working.get(&live.lease.run).is_some_and(|found| Arc::ptr_eq(found, live)) {
            working.remove(&live.lease.run);
        }
    }

    pub fn keep(&self, id: &RunId, unstored: Unstored) {
        if !matches!(unstored, Unstored { settings: None, script: None, view: None }) {
            self.unstored.lock().insert(id.clone(), unstored);
        }
    }

    pub fn unstored(&self, id: &str) -> Unstored {
        self.unstored.lock().get(id).cloned().unwrap_or_default()
    }

    pub fn with_unstored(&self) -> Vec<RunId> {
        self.unstored.lock().keys().cloned().collect()
    }

    pub fn forget(&self, id: &str) {
        self.unstored.lock().remove(id);
    }
}
