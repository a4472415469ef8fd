//! Shell commands, and the jobs that they leave in the background.

mod command;
pub(super) mod hints;
mod process;

use std::sync::Arc;

use crate::tool::Tool;

pub(crate) fn tools() -> Vec<Arc<dyn Tool>> {
    vec![Arc::new(command::Terminal::new()), Arc::new(process::Process::new())]
}
