//! What holds when the daemon is killed, runs for long, or is failed by what it depends on.

mod api;
mod database;
mod descriptors;
mod disk;
mod kills;
mod machine;
mod provider;
mod released;
mod soak;
