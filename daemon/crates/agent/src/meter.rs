//! What a run has used. Tools and side calls count here, as they cannot reach the journal.

use std::sync::Arc;

use hermes_core::{Cost, RunState, Usage};
use parking_lot::Mutex;

/// Clones share the counts. Each step stores them.
#[derive(Clone)]
pub(crate) struct Meter(Arc<Mutex<Counts>>);

#[derive(Clone, Copy)]
pub(crate) struct Counts {
    pub usage: Usage,
    pub unreported_tokens: u64,
    pub spent: Cost,
    pub has_unpriced_calls: bool,
    pub commands: u64,
    pub denied: u64,
}

impl Counts {
    pub fn add(&mut self, usage: Usage, cost: Option<Cost>) {
        self.usage += usage;
        self.spent += cost.unwrap_or_default();
        self.has_unpriced_calls |= cost.is_none();
    }
}

impl Meter {
    pub fn resume(RunState { usage, unreported_tokens, receipt, .. }: &RunState) -> Self {
        Self(Arc::new(Mutex::new(Counts {
            usage: *usage,
            unreported_tokens: *unreported_tokens,
            spent: receipt.spent,
            has_unpriced_calls: receipt.has_unpriced_calls,
            commands: receipt.commands,
            denied: receipt.denied,
        })))
    }

    pub fn read(&self) -> Counts {
        *self.0.lock()
    }

    pub fn update(&self, change: impl FnOnce(&mut Counts)) {
        change(&mut self.0.lock());
    }

    pub fn write_to(&self, RunState { usage, unreported_tokens, receipt, .. }: &mut RunState) {
        let counts = self.read();
        (*usage, *unreported_tokens) = (counts.usage, counts.unreported_tokens);
        (receipt.spent, receipt.has_unpriced_calls) = (counts.spent, counts.has_unpriced_calls);
        (receipt.commands, receipt.denied) = (counts.commands, counts.denied);
    }
}
