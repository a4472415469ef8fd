//! OpenAI Responses, with nothing stored at the provider.

mod event;
mod reply;
mod request;

pub(super) use reply::Decoder;
pub(super) use request::Body;
