//! The HTTP API of the real daemon, against a scripted model.

mod access;
mod approvals;
mod attachments;
mod bad_input;
mod chat;
mod chat_stream;
pub mod client;
mod client_tools;
mod discovery;
mod idempotency;
mod ignored_fields;
mod images;
mod listeners;
mod memory;
mod model_selection;
mod output_format;
mod provider_names;
mod python_clients;
mod resent_history;
mod responses;
mod runs;
pub mod server;
mod sessions;
mod team;
