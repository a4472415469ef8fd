//! What holds when the daemon is killed, runs for long, or is failed by what it depends on.

mod api;
mod background;
mod damage;
mod database;
mod descriptors;
mod disk;
mod growth;
mod kills;
mod machine;
mod operator;
mod provider;
mod queue;
mod released;
mod resume;
mod resuming_kills;
mod soak;
