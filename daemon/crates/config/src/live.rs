//! A handle on a profile's newest snapshot.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::watch;

use crate::{Environment, Snapshot};

/// The newest snapshot as one run sees it. Cheap to clone.
#[derive(Clone)]
pub struct Live {
    snapshots: watch::Receiver<Arc<Snapshot>>,
    caller: Option<Arc<Caller>>,
}

struct Caller {
    environment: Arc<Environment>,
    newest: Mutex<Option<Arc<Snapshot>>>,
}

impl Live {
    pub(crate) fn new(
        snapshots: watch::Receiver<Arc<Snapshot>>,
        caller: Option<Environment>,
    ) -> Self {
        let caller = caller.map(|environment| {
            Arc::new(Caller { environment: Arc::new(environment), newest: Mutex::default() })
        });
        Self { snapshots, caller }
    }

    /// One that never changes.
    pub fn fixed(snapshot: Arc<Snapshot>) -> Self {
        Self::new(watch::channel(snapshot).1, None)
    }

    pub fn now(&self) -> Arc<Snapshot> {
        let shared = self.snapshots.borrow().clone();
        let Some(caller) = &self.caller else { return shared };
        let mut newest = caller.newest.lock();
        match &*newest {
            Some(own) if own.version() >= shared.version() => own.clone(),
            _ => newest.insert(shared.for_caller(&caller.environment)).clone(),
        }
    }
}
