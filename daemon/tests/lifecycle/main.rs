//! Starting, signalling and stopping the real daemon.

#![expect(clippy::unwrap_used, reason = "test helpers fail their test by panicking")]

mod quickstart;
mod start;
mod stop;
