//! Budgets, usage, the audit trail and the sharing of the queue.

mod audit;
mod budgets;
mod fairness;
mod usage;

use hermes_test_support::{Home, wait_for};
use serde_json::Value;

use crate::http::client::Client;
use crate::http::server::Server;

/// Continues the `model` section. A scripted reply costs $0.005, and $0.01 is reserved for it.
pub const PRICED: &str = "  pricing: {input: 0, output: 1000}\n  max_tokens: 10\n";

/// `arguments` follow `hermesctl keys create`. Returns the key.
pub fn new_key(home: &Home, arguments: &str) -> String {
    home.ctl(format!("keys create {arguments}").split(' ')).ok().trim().to_owned()
}

fn with_key(server: &Server, arguments: &str) -> Client {
    server.api.key(&new_key(&server.home, arguments))
}

pub fn report(home: &Home, command: &str) -> Value {
    home.ctl(command.split(' ').chain(["--json"])).json()
}

pub fn ended(api: &Client, id: &str) -> Value {
    wait_for("the run to end", || Some(api.run(id)).filter(|run| run["receipt"].is_object()))
}

/// What the run's receipt says that it cost, in millionths of a dollar.
pub fn micros(run: &Value) -> u64 {
    (run["receipt"]["cost_usd"].as_f64().unwrap() * 1e6).round() as u64
}
