//! The runs crate with the real agent, store and shell, against a scripted model.
#![expect(clippy::unwrap_used, reason = "tests fail by panicking")]

mod admission;
mod control;
mod crashes;
mod events;
mod failing_store;
mod history;
mod models;
mod panics;
mod restarts;
mod rig;
mod search;
mod sessions;

hermes_process::helper_in_tests!();
