//! The plain data that the other crates share. Nothing here does I/O.

mod message;
mod usage;

pub use message::{ArgumentsError, Message, Opaque, Part, ToolCall, ToolSpec};
pub use usage::{Runtime, Usage};
