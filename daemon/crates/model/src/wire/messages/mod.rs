//! Anthropic Messages.

mod reply;
mod request;

pub(super) use reply::Decoder;
pub(super) use request::{DEFAULT_MAX_TOKENS, body};
