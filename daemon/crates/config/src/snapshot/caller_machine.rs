//! The settings as they hold for a run whose commands act on its caller's machine.

use std::sync::Arc;

use super::{CallerMachine, Snapshot};

impl Snapshot {
    pub(crate) fn on_machine(&self, machine: &Arc<CallerMachine>) -> Arc<Self> {
        Arc::new(Self { caller_machine: Some(machine.clone()), ..self.copy() })
    }

    pub fn caller_machine(&self) -> Option<&CallerMachine> {
        self.caller_machine.as_deref()
    }
}
