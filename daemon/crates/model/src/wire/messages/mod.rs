//! Anthropic Messages.

mod reply;
mod request;

pub(super) use reply::Decoder;
pub(super) use request::{Body, DEFAULT_MAX_TOKENS, image_at};
