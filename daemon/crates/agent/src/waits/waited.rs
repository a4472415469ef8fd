//! How a wait ends.

use hermes_store::StoreError;
use hermes_tools::ToolOutput;

use crate::turn::Exit;

/// The call's result, or why the worker must leave it open.
pub(super) type Waited = Result<Result<ToolOutput, Exit>, StoreError>;
