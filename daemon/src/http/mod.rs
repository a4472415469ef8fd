//! The HTTP door. It parses, authenticates and renders; every rule about runs is in `hermes_runs`.
//!
//! A request passes [`listeners`], [`connection`] and [`gate`] on its way to one of the [`routes`].

mod body;
mod connection;
mod connection_limit;
mod content;
mod decode;
mod error;
mod extract;
mod gate;
mod headers;
mod ignored;
mod listeners;
mod memory;
mod receipt;
mod reply_body;
mod routes;
mod sse;
mod text;
mod turn;
mod turn_fields;
mod upload;
mod wire;

pub use listeners::Listeners;

/// Builds the router while the settings are read, so that the first request need not.
pub fn prepare_routes() {
    drop(routes::router());
}
