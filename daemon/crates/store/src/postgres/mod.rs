//! The store in a PostgreSQL database, with one schema for each profile.
//!
//! Queries are methods of [`db::Db`], one file for each table. `operations` puts each in the
//! transaction that it needs. Nothing relies on a connection's state outside a transaction, so a
//! pooler may stand in between.
//!
//! Transactions lock a live run's row, then its session's, then the queue.

mod address;
mod admission;
mod claims;
mod db;
mod events;
mod handle;
mod hints;
mod live;
mod membership;
mod messages;
mod operations;
mod pool;
mod replicas;
mod responses;
mod run_files;
mod runs;
mod schema;
mod search;
mod sessions;
mod steps;
mod tables;
mod upkeep;
mod values;

pub use handle::{Postgres, PostgresOptions};
