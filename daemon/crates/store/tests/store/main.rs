//! The store against real files. Only `file` knows that it is SQLite.
#![expect(clippy::unwrap_used, reason = "tests fail by panicking")]

mod file;
mod rig;
mod runs;
mod transcripts;
