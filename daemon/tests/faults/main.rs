//! What holds when the daemon is killed, or its storage fails it.

#![expect(clippy::unwrap_used, reason = "test helpers fail their test by panicking")]

mod kills;
mod storage;
