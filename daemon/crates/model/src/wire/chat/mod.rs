//! OpenAI chat completions, and the many servers that nearly speak it.

mod calls;
mod chunk;
mod reply;
mod request;

pub(super) use reply::Decoder;
pub(super) use request::Body;
