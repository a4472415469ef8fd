//! What a run has used. Tools and side calls count here, as they cannot reach the journal.

use std::sync::Arc;

use hermes_core::{RunState, Spend, Tally};
use parking_lot::Mutex;

/// Clones share the counts. Each step stores them.
#[derive(Clone)]
pub(crate) struct Meter(Arc<(Mutex<Counts>, tokio::sync::Mutex<()>)>);

pub(crate) struct Counts {
    pub spend: Spend,
    pub commands: u64,
    pub denied: u64,
}

impl Meter {
    pub fn resume(RunState { spend, receipt, .. }: &RunState) -> Self {
        let counts =
            Counts { spend: spend.clone(), commands: receipt.commands, denied: receipt.denied };
        Self(Arc::new((counts.into(), ().into())))
    }

    pub fn used(&self) -> Tally {
        self.update(|counts| counts.spend.total())
    }

    pub fn spend(&self) -> Spend {
        self.update(|counts| counts.spend.clone())
    }

    pub fn update<T>(&self, change: impl FnOnce(&mut Counts) -> T) -> T {
        change(&mut self.0.0.lock())
    }

    /// A run has room for one reservation.
    pub async fn one_call_at_a_time(&self) -> tokio::sync::MutexGuard<'_, ()> {
        self.0.1.lock().await
    }

    pub fn write_to(&self, state: &mut RunState) {
        self.update(|counts| {
            state.set_spend(counts.spend.clone());
            (state.receipt.commands, state.receipt.denied) = (counts.commands, counts.denied);
        });
    }
}
