//! What the doors share.

use std::sync::Arc;

use hermes_config::Config;
use hermes_runs::Runtime;
use tokio::sync::watch;

use crate::http::Listeners;
use crate::logging::Destination;

pub struct Daemon {
    pub config: Config,
    pub runtime: Arc<Runtime>,
    pub listeners: Arc<Listeners>,
    pub on_demand: bool,
    /// Unix seconds.
    pub started_at: f64,
    pub logs: Destination,
    /// How many clients are connected to the control socket.
    pub clients: watch::Sender<usize>,
}

impl Daemon {
    /// Counts a client for as long as the guard lives, which keeps an on-demand daemon running.
    pub fn client(&self) -> ClientGuard {
        self.clients.send_modify(|count| *count += 1);
        ClientGuard(self.clients.clone())
    }
}

pub struct ClientGuard(watch::Sender<usize>);

impl Drop for ClientGuard {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
