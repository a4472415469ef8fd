//! How a pod reaches its session's proxy, and whether the cluster leaves it any other way out.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use hermes_egress::{Admission, Proxy, SharedListener};
use hermes_secret::Secret;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::{Instant, timeout};

use super::kind::NAME;
use crate::backend::Access;
use crate::remote::{Machine, unavailable};
use crate::{Error, Wall};

const PORT: u16 = 8643;

/// Some network plugins apply a policy to a pod only a moment after it has started.
const POLICY_DELAY: Duration = Duration::from_secs(3);

/// Connects to the third argument's port, and then, which must work, to the second's.
const PROBE: &str = r#"(exec 3<>"/dev/tcp/$1/$3") &>/dev/null &
sleep 0.1; timeout 10 bash -c 'exec 3<>"/dev/tcp/$0/$1"' "$1" "$2""#;

/// By configured address, since profiles may share one.
static LISTENERS: Mutex<BTreeMap<SocketAddr, Weak<Listener>>> = Mutex::const_new(BTreeMap::new());

struct Listener {
    address: SocketAddr,
    shared: SharedListener,
}

pub(super) fn proxy_address(snapshot: &Snapshot) -> Result<SocketAddr, String> {
    let text = snapshot.get(&terminal::KUBERNETES_PROXY_ADDRESS).unwrap_or_default();
    let address = text.parse().or_else(|_| text.parse().map(|ip| SocketAddr::new(ip, PORT)));
    address.ok().filter(|it| !it.ip().is_unspecified()).ok_or_else(|| {
        "set terminal.kubernetes_proxy_address to an IP address of this machine that pods can reach".into()
    })
}

#[derive(Default)]
pub(super) struct PodNetwork(OnceCell<(Arc<Listener>, Admission)>);

impl PodNetwork {
    /// The proxy's URL in the pod.
    pub async fn connect(
        &self,
        pod: &Machine,
        access: &Access,
        proxy: &Arc<Proxy>,
    ) -> Result<Secret, Error> {
        let admit = async || {
            let address = proxy_address(&access.snapshot).map_err(|it| unavailable(NAME, it))?;
            let listener = listen(address).await.map_err(|error| {
                let reason = format!("cannot listen on terminal.kubernetes_proxy_address: {error}");
                unavailable(NAME, reason)
            })?;
            let must_be_closed = access.walls.needs_own_network()
                && access.snapshot.get(&terminal::KUBERNETES_REQUIRE_NETWORK_POLICY);
            let started = Instant::now();
            while gets_past(pod, listener.address).await? && must_be_closed {
                if started.elapsed() > POLICY_DELAY {
                    let reason = "the pod can connect past the proxy; give its namespace a \
                        NetworkPolicy, and the cluster a network plugin that enforces it";
                    return Err(Error::WallRefused { wall: Wall::Network, reason: reason.into() });
                }
            }
            let admission = listener.shared.admit(proxy).map_err(Error::Proxy)?;
            Ok((listener, admission))
        };
        let (listener, admission) = self.0.get_or_try_init(admit).await?;
        Ok(admission.url(listener.address))
    }
}

async fn listen(configured: SocketAddr) -> std::io::Result<Arc<Listener>> {
    let mut listeners = LISTENERS.lock().await;
    listeners.retain(|_, listener| listener.strong_count() > 0);
    if let Some(listener) = listeners.get(&configured).and_then(Weak::upgrade) {
        return Ok(listener);
    }
    let socket = TcpListener::bind(configured).await?;
    let address = socket.local_addr()?;
    let listener = Arc::new(Listener { address, shared: SharedListener::new(socket) });
    listeners.insert(configured, Arc::downgrade(&listener));
    Ok(listener)
}

/// Whether the pod reaches another port of ours than the proxy's. It fails if it reaches neither.
async fn gets_past(pod: &Machine, proxy: SocketAddr) -> Result<bool, Error> {
    let other = TcpListener::bind((proxy.ip(), 0)).await.map_err(Error::Proxy)?;
    let other_port = other.local_addr().map_err(Error::Proxy)?.port();
    let ports = [proxy.port(), other_port].map(|port| port.to_string());
    let host = proxy.ip().to_string();
    let probed = pod.run(&["bash", "-c", PROBE, "bash", &host, &ports[0], &ports[1]], b"").await;
    probed.map_err(|error| {
        let reason = format!(
            "the pod cannot reach the proxy at {proxy} ({error}); check \
             terminal.kubernetes_proxy_address and the NetworkPolicies"
        );
        unavailable(NAME, reason)
    })?;
    Ok(timeout(Duration::from_millis(10), other.accept()).await.is_ok())
}
