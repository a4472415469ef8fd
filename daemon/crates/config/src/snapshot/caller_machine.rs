//! The settings as they hold for a run whose commands act on its caller's machine.

use std::sync::Arc;

use super::Snapshot;

/// Such a run gets no grants, and `terminal.backend` and `terminal.cwd` do not apply to it.
#[derive(Clone, Debug)]
pub struct CallerMachine {
    /// Names the shells that the caller has lent.
    pub loan: u64,
    /// The same for all turns of one program.
    pub client_id: String,
    /// Where commands start there.
    pub directory: String,
}

impl Snapshot {
    pub(crate) fn on_machine(&self, machine: &Arc<CallerMachine>) -> Arc<Self> {
        Arc::new(Self { caller_machine: Some(machine.clone()), ..self.copy() })
    }

    pub fn caller_machine(&self) -> Option<&CallerMachine> {
        self.caller_machine.as_deref()
    }
}
