//! The MCP client: keeps the servers in `mcp_servers` connected and offers their tools.

mod client;
mod connection;
mod filter;
pub(crate) mod instructions;
mod manage;
mod method;
mod names;
mod oauth;
mod remote_tool;
mod reply;
mod schema;
mod server;
mod session;
mod settings;
mod sse;
mod tool;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use hermes_config::{Profile, Snapshot, keys};
use parking_lot::Mutex;
use tokio::time::{Instant, timeout_at};
use tokio_util::sync::CancellationToken;

pub use self::manage::McpError;
pub use self::oauth::McpLogin;
use self::server::{Phase, Server, State};
use self::settings::Settings;

/// How long a turn waits for servers that are still connecting.
const CONNECT_WAIT: Duration = Duration::from_secs(10);

/// Starts no server until it is first asked for something; from then on it follows the settings.
pub struct Mcp {
    profile: Arc<Profile>,
    running: Mutex<Running>,
    stop: CancellationToken,
}

#[derive(Default)]
struct Running {
    /// The snapshot that `servers` follows; `None` before the first use.
    version: Option<u64>,
    servers: BTreeMap<String, Arc<Server>>,
}

#[derive(Clone, Debug)]
pub struct McpStatus {
    pub name: String,
    pub state: McpState,
    pub transport: McpTransport,
    /// As the model sees them.
    pub tools: Vec<String>,
    pub error: Option<String>,
    pub ignored_keys: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum McpState {
    Connecting,
    Connected,
    Idle,
    Failed,
    Invalid,
    Disabled,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum McpTransport {
    Stdio,
    Http,
}

impl Mcp {
    pub fn new(profile: Arc<Profile>) -> Arc<Self> {
        Arc::new(Self { profile, running: Mutex::default(), stop: CancellationToken::new() })
    }

    /// Whether a server's first attempt is still going on.
    pub fn is_connecting(self: &Arc<Self>) -> bool {
        self.servers().iter().any(|server| !server.state.borrow().has_tried())
    }

    /// Waits a little for first attempts. Unless `patient`, only for servers that have just been
    /// started, so that a hanging one does not slow every turn.
    pub async fn connect(self: &Arc<Self>, patient: bool) {
        let attempts = self.servers().into_iter().map(|server| async move {
            let since = if patient { Instant::now() } else { server.started };
            let _ = timeout_at(
                since + CONNECT_WAIT,
                server.state.subscribe().wait_for(State::has_tried),
            )
            .await;
        });
        join_all(attempts).await;
    }

    pub fn status(self: &Arc<Self>) -> Vec<McpStatus> {
        let (servers, tools, snapshot) = (self.servers(), self.tools(), self.profile.snapshot());
        let describe = |(name, entry): (String, keys::mcp::Entry)| {
            let (state, error) = match servers.iter().find(|server| server.name == name) {
                Some(server) => match &server.state.borrow().phase {
                    Phase::Connecting => (McpState::Connecting, None),
                    Phase::Connected(_) => (McpState::Connected, None),
                    Phase::Idle => (McpState::Idle, None),
                    Phase::Failed(error) => (McpState::Failed, Some(error.clone())),
                },
                None => match Settings::new(&entry, &snapshot) {
                    Ok(_) => (McpState::Disabled, None),
                    Err(error) => (McpState::Invalid, Some(error)),
                },
            };
            let own =
                tools.iter().filter(|tool| tool.toolset().strip_prefix("mcp-") == Some(&name));
            McpStatus {
                state,
                transport: if entry.has_url { McpTransport::Http } else { McpTransport::Stdio },
                tools: own.map(|tool| tool.spec().name.clone()).collect(),
                error,
                ignored_keys: entry.ignored_keys,
                name,
            }
        };
        snapshot.get(&keys::mcp::SERVERS).into_iter().map(describe).collect()
    }

    pub async fn shutdown(&self) {
        self.stop.cancel();
        let servers = std::mem::take(&mut self.running.lock().servers);
        servers.values().for_each(|server| server.stop.cancel());
        join_all(servers.values().map(|server| server.gone.cancelled())).await;
    }

    fn server(self: &Arc<Self>, name: &str) -> Option<Arc<Server>> {
        self.servers().into_iter().find(|server| server.name == name)
    }

    /// The servers of the newest snapshot, so that a turn right after `config set` sees the change.
    fn servers(self: &Arc<Self>) -> Vec<Arc<Server>> {
        let mut running = self.running.lock();
        let snapshot = self.profile.snapshot();
        if !self.stop.is_cancelled() && running.version != Some(snapshot.version()) {
            if running.version.replace(snapshot.version()).is_none() {
                tokio::spawn(self.clone().follow_settings(self.profile.subscribe()));
            }
            self.apply(&snapshot, &mut running.servers);
        }
        running.servers.values().cloned().collect()
    }

    async fn follow_settings(
        self: Arc<Self>,
        mut snapshots: tokio::sync::watch::Receiver<Arc<Snapshot>>,
    ) {
        self.servers();
        while let Some(Ok(())) = self.stop.run_until_cancelled(snapshots.changed()).await {
            self.servers();
        }
    }

    fn apply(&self, snapshot: &Snapshot, servers: &mut BTreeMap<String, Arc<Server>>) {
        let mut previous = std::mem::take(servers);
        for (name, entry) in &snapshot.get(&keys::mcp::SERVERS) {
            let settings = Settings::new(entry, snapshot).unwrap_or_else(|error| {
                tracing::warn!("mcp_servers.{} is not used: {error}", name.escape_debug());
                None
            });
            let Some(settings) = settings else { continue };
            let server = match previous.remove(name) {
                Some(unchanged) if *unchanged.settings == settings => unchanged,
                replaced => {
                    let replaced = replaced.inspect(|server| server.stop.cancel());
                    Server::start(name, settings, self.profile.clone(), replaced)
                }
            };
            servers.insert(name.clone(), server);
        }
        previous.values().for_each(|server| server.stop.cancel());
    }
}
