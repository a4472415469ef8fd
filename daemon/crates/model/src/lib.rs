//! Provider protocols, retries and fallback.
//!
//! [`Models::resolve`] turns settings into a [`Route`], and [`Models::complete`] calls it.

mod attempt;
mod cache;
mod call;
mod catalog;
mod complete;
mod effort;
mod error;
mod failure;
mod health;
mod models;
mod network;
mod output;
mod remedy;
mod resolve;
mod route;
mod wire;

pub use call::{Choice, Delta, Finish, Reply, Request, StatusKind};
pub use catalog::{Options, ProviderOption};
pub use error::ModelError;
pub use health::Health;
pub use hermes_core::{ArgumentsError, Message, Opaque, Part, Runtime, ToolCall, ToolSpec, Usage};
pub use models::Models;
pub use network::{NetworkError, describe as describe_http_error, http_client, http_client_with};
pub use resolve::keys_in_use;
pub use route::Route;
