//! Provider protocols, retries and fallback.

mod call;
mod error;
mod message;

pub use call::{Choice, Delta, Finish, Reply, Request, Runtime, StatusKind, Usage};
pub use error::ModelError;
pub use message::{ArgumentsError, Message, Opaque, Part, ToolCall, ToolSpec};
