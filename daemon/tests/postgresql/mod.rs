//! The real programs on a real PostgreSQL server.

mod budgets;
pub mod cluster;
mod copy;
mod faults;
mod outages;
mod requests;
mod settings;
mod sharing;
mod takeover;
mod workspaces;

use hermes_test_support::{Home, ScriptedModel};
use serde_json::Value;

use crate::http::client::Client;
use crate::http::server::{Server, echoing_model};

/// A lease that no test outlasts, and one that a test can wait for.
const LONG_LEASE: &str = "runs: {lease_seconds: 600}\n";
const SHORT_LEASE: &str = "runs: {lease_seconds: 6}\n";

/// A daemon on the database at `url`. See [`Server::echoing`] for its model.
fn daemon_on(url: &str, yaml: &str) -> Server {
    daemon_with(echoing_model(), url, yaml)
}

fn daemon_with(model: ScriptedModel, url: &str, yaml: &str) -> Server {
    Server::in_home(Home::new().env("HERMESD_DATABASE_URL", url), model, yaml)
}

fn store_check(api: &Client) -> Value {
    api.get("/health/detailed").ok()["readiness"]["checks"]["session_store"].clone()
}

fn is_ready(api: &Client) -> bool {
    store_check(api)["status"] == "ok"
}
