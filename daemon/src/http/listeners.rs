//! Keeps one TCP listener per profile in step with the settings.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use hermes_config::keys::api::{self, TlsFiles};
use hermes_config::{Config, DEFAULT_PROFILE, Snapshot};
use hermes_runs::Runtime;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection::{HEAD_TIMEOUT, Server};
use super::connection_limit::ConnectionLimit;
use super::gate::Site;
use super::logins::Logins;
use super::memory::Budget;
use super::tls::Certificate;
use crate::control::Remote;

const BIND_RETRY: Duration = Duration::from_secs(1);
/// How long the last replies get to reach their clients when the daemon stops.
const CLOSE_GRACE: Duration = Duration::from_secs(2);
const BACKLOG: u32 = 1024;

/// A profile that wants the API served. Profiles that do not are not listed.
#[derive(Clone, Debug, PartialEq)]
pub struct ListenerState {
    pub profile: String,
    /// Where it is served, or else why it is not and what to do about that.
    pub url: Result<String, String>,
}

pub struct Listeners {
    /// `None` until the first binds have been tried.
    states: watch::Sender<Option<Vec<ListenerState>>>,
}

impl Listeners {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { states: watch::Sender::new(None) })
    }

    pub fn states(&self) -> Vec<ListenerState> {
        self.states.borrow().clone().unwrap_or_default()
    }

    /// Wakes whenever [`Self::states`] has changed.
    pub fn subscribe(&self) -> watch::Receiver<Option<Vec<ListenerState>>> {
        self.states.subscribe()
    }

    /// Waits until every listener has been tried once.
    pub async fn settled(&self) {
        let _ = self.states.subscribe().wait_for(Option::is_some).await;
    }

    /// Serves until `shutdown`, which belongs after the drain: clients may still read and stop runs
    /// during it.
    pub async fn run(
        self: Arc<Self>,
        config: Config,
        runtime: Arc<Runtime>,
        remote: Arc<Remote>,
        shutdown: CancellationToken,
    ) {
        let server = Server {
            limit: ConnectionLimit::for_this_process(),
            connections: TaskTracker::new(),
            head_timeout: HEAD_TIMEOUT,
        };
        let mut ports = Ports {
            server,
            memory: Budget::new(),
            logins: Arc::default(),
            remote,
            config: config.clone(),
            runtime,
            bound: BTreeMap::new(),
        };
        let mut profiles = config.profiles();
        while !shutdown.is_cancelled() {
            let mut watched: Vec<_> =
                profiles.borrow_and_update().values().map(|profile| profile.subscribe()).collect();
            let snapshots: Vec<_> =
                watched.iter_mut().map(|watch| watch.borrow_and_update().clone()).collect();
            let (states, retry) = ports.follow(&snapshots).await;
            self.publish(states);

            let mut edits: FuturesUnordered<_> =
                watched.iter_mut().map(|watch| watch.changed()).collect();
            tokio::select! {
                Ok(()) = profiles.changed() => {}
                Some(Ok(())) = edits.next() => {}
                () = tokio::time::sleep(BIND_RETRY), if retry => {}
                () = shutdown.cancelled() => {}
            }
        }
        ports.follow(&[]).await;
        self.publish(Vec::new());
        ports.server.connections.close();
        let _ = tokio::time::timeout(CLOSE_GRACE, ports.server.connections.wait()).await;
    }

    fn publish(&self, states: Vec<ListenerState>) {
        let before = self.states();
        for ListenerState { profile, url } in states.iter().filter(|state| !before.contains(state))
        {
            match url {
                Ok(url) => tracing::info!(profile, "API server listening on {url}"),
                Err(problem) => {
                    tracing::error!(profile, "the API server is not listening: {problem}")
                }
            }
        }
        let states = Some(states);
        self.states
            .send_if_modified(|current| std::mem::replace(current, states.clone()) != states);
    }
}

#[derive(Clone, PartialEq)]
struct Address {
    host: String,
    port: u16,
    tls: Option<TlsFiles>,
}

struct Bound {
    asked: Address,
    local: SocketAddr,
    close: CancellationToken,
    accepting: JoinHandle<()>,
}

impl Bound {
    fn url(&self) -> String {
        let scheme = if self.asked.tls.is_some() { "https" } else { "http" };
        format!("{scheme}://{}", self.local)
    }
}

struct Ports {
    server: Server,
    memory: Arc<Budget>,
    logins: Arc<Logins>,
    remote: Arc<Remote>,
    config: Config,
    runtime: Arc<Runtime>,
    /// By profile.
    bound: BTreeMap<String, Bound>,
}

/// What a profile's settings ask for.
#[derive(PartialEq)]
enum Binding {
    Own(Address),
    /// Served under a prefix on the named profile's port.
    Under(String),
    Refused(String),
}

/// Of profiles that ask for one port, one that multiplexes comes first, then the default one.
fn bindings(snapshots: &[Arc<Snapshot>]) -> Vec<(String, Binding)> {
    let mut ordered: Vec<_> =
        snapshots.iter().filter(|snapshot| snapshot.get(&api::ENABLED)).collect();
    ordered.sort_by_key(|snapshot| {
        (!snapshot.get(&api::MULTIPLEX_PROFILES), snapshot.profile() != DEFAULT_PROFILE)
    });
    let mut multiplexers: Vec<(&str, u16)> = Vec::new();
    let mut bindings = Vec::new();
    for snapshot in ordered {
        let port = snapshot.get(&api::PORT);
        let shares = |&&(_, shared): &&(&str, u16)| shared == port || !snapshot.is_set(&api::PORT);
        let tls = snapshot.api_tls();
        let binding = if let Err(problem) = snapshot.api_key() {
            Binding::Refused(format!(
                "{problem}; run `openssl rand -hex 32 | \
                 hermesctl -p {} config set API_SERVER_KEY --stdin`",
                snapshot.profile()
            ))
        } else if let Err(problem) = &tls {
            Binding::Refused(problem.clone())
        } else if let Some((owner, _)) = multiplexers.iter().find(shares) {
            Binding::Under((*owner).to_owned())
        } else {
            if snapshot.get(&api::MULTIPLEX_PROFILES) {
                multiplexers.push((snapshot.profile(), port));
            }
            Binding::Own(Address { host: snapshot.get(&api::HOST), port, tls: tls.ok().flatten() })
        };
        bindings.push((snapshot.profile().to_owned(), binding));
    }
    bindings
}

impl Ports {
    /// Opens and closes listeners as the snapshots ask. Also returns whether a bind is worth
    /// retrying.
    async fn follow(&mut self, snapshots: &[Arc<Snapshot>]) -> (Vec<ListenerState>, bool) {
        let bindings = bindings(snapshots);
        // Closing comes first, as a port may be moving to another host or profile.
        let stale = |profile: &String, bound: &mut Bound| {
            !bindings.contains(&(profile.clone(), Binding::Own(bound.asked.clone())))
        };
        for (profile, bound) in self.bound.extract_if(.., stale).collect::<Vec<_>>() {
            let url = bound.url();
            bound.close.cancel();
            let _ = bound.accepting.await;
            tracing::info!(profile, "API server closed {url}");
        }

        let (mut states, mut retry) = (Vec::new(), false);
        for (profile, binding) in bindings {
            let url = match binding {
                Binding::Own(address) => {
                    self.open(&profile, address).await.inspect_err(|_| retry = true)
                }
                Binding::Under(owner) => match self.bound.get(&owner) {
                    Some(bound) => Ok(format!("{}/p/{profile}", bound.url())),
                    None => Err(format!(
                        "it shares the port of profile {owner}, which is not listening"
                    )),
                },
                Binding::Refused(problem) => Err(problem),
            };
            states.push(ListenerState { profile, url });
        }
        (states, retry)
    }

    async fn open(&mut self, profile: &str, asked: Address) -> Result<String, String> {
        if let Some(bound) = self.bound.get(profile) {
            return Ok(bound.url());
        }
        let certificate = match asked.tls.clone() {
            Some(files) => Some(Certificate::open(files).await?),
            None => None,
        };
        let (listener, local) = bind(&asked).await.map_err(|error| self.explain(&asked, &error))?;
        if !local.ip().is_loopback() && certificate.is_none() {
            tracing::warn!(
                profile,
                "the API at {local} is open to the network without TLS, and its key gives a shell"
            );
        }
        let site = Site {
            memory: self.memory.clone(),
            logins: self.logins.clone(),
            remote: self.remote.clone(),
            certificate,
            config: self.config.clone(),
            runtime: self.runtime.clone(),
            profile: profile.into(),
        };
        let close = CancellationToken::new();
        let accepting = tokio::spawn(self.server.clone().accept(listener, site, close.clone()));
        let bound = Bound { asked, local, close, accepting };
        Ok(self.bound.entry(profile.to_owned()).or_insert(bound).url())
    }

    fn explain(&self, Address { host, port, .. }: &Address, error: &std::io::Error) -> String {
        let in_use = error.kind() == std::io::ErrorKind::AddrInUse;
        match self.bound.iter().find(|(_, bound)| bound.local.port() == *port) {
            Some((owner, _)) if in_use => format!(
                "port {port} is taken by profile {owner}; set another API_SERVER_PORT, \
                 or gateway.multiplex_profiles in profile {owner}"
            ),
            _ if in_use => format!(
                "{host}:{port} is in use; stop the program that has it, \
                 or set another API_SERVER_PORT"
            ),
            _ => format!(
                "cannot bind {host}:{port}: {error}; check API_SERVER_HOST and API_SERVER_PORT"
            ),
        }
    }
}

async fn bind(Address { host, port, .. }: &Address) -> std::io::Result<(TcpListener, SocketAddr)> {
    let addresses = tokio::net::lookup_host((host.trim_matches(['[', ']']), *port)).await?;
    // For a name such as `localhost`, IPv4 is what every client tries.
    let address = addresses
        .min_by_key(SocketAddr::is_ipv6)
        .ok_or_else(|| std::io::Error::other("no such host"))?;
    let socket = if address.is_ipv6() { TcpSocket::new_v6()? } else { TcpSocket::new_v4()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    let listener = socket.listen(BACKLOG)?;
    let local = listener.local_addr()?;
    Ok((listener, local))
}
