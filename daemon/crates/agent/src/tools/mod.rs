//! The built-in tools.

use std::sync::Arc;

use crate::tool::Tool;

/// In the order that the model sees them.
pub(crate) fn built_in() -> Vec<Arc<dyn Tool>> {
    Vec::new()
}
