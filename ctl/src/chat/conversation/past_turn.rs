//! What is remembered of a turn that has ended.

use hermes_proto::v1::RunReceipt;

use super::message::Message;
use crate::chat::live_turn::Record;
use crate::chat::status::ContextUse;

pub struct PastTurn {
    pub(super) message: Message,
    pub context_before: Option<ContextUse>,
    /// Absent if the daemon refused it.
    pub(super) run_id: Option<String>,
    pub(super) record: Record,
    /// How many files it changed, if it had a checkpoint.
    pub(super) changed_files: Option<usize>,
}

impl PastTurn {
    pub fn new(message: Message, context_before: Option<ContextUse>) -> Self {
        Self {
            message,
            context_before,
            run_id: None,
            record: Record::default(),
            changed_files: None,
        }
    }

    pub fn end(&mut self, run_id: String, record: Record, receipt: Option<&RunReceipt>) {
        (self.run_id, self.record) = (Some(run_id), record);
        self.changed_files = receipt.and_then(|it| Some(it.changed_files.as_ref()?.files.len()));
    }

    pub(super) fn has_changes(&self) -> bool {
        self.changed_files.map_or(!self.record.edits.is_empty(), |files| files > 0)
    }
}
