//! How a local session reaches its proxy.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use hermes_config::Snapshot;
use hermes_egress::{Admission, Endpoint, Inside, Proxy, SharedListener};
use hermes_process::{NetworkNamespace, Spares, Supervisor, network_refusal};
use tokio::net::TcpListener;
use tokio::sync::OnceCell;

use super::confinement::Confinement;
use crate::backend::Access;
use crate::{Error, Walls};

/// Services that would look a name up for a command, and so carry data out in it.
pub(super) const RESOLVERS: [&str; 4] =
    ["/run/systemd/resolve", "/run/nscd", "/run/avahi-daemon", "/run/dbus"];

/// Nothing is started until a command needs it.
pub(super) enum LocalNetwork {
    /// Commands have the machine's network, and the proxy only for their secrets.
    Host(OnceCell<OnLoopback>),
    Own(OnceCell<InNamespace>),
}

/// Other users and sessions can reach this port too, so it takes a password.
pub(super) struct OnLoopback {
    address: SocketAddr,
    admission: Admission,
    _listener: SharedListener,
}

/// The namespace is the supervisor's, which therefore stays for as long as the sandbox.
pub(super) struct InNamespace {
    supervisor: Arc<Supervisor>,
    namespace: Arc<NetworkNamespace>,
    proxy: Arc<Proxy>,
    inside: OnceCell<std::io::Result<Inside>>,
}

pub(super) async fn can_raise(snapshot: &Snapshot, walls: &Walls) -> Result<(), String> {
    Confinement::require(snapshot).await?;
    if walls.needs_own_network()
        && let Some(reason) = network_refusal().await.map_err(|error| error.to_string())?
    {
        return Err(format!("{reason}; allow network namespaces"));
    }
    Ok(())
}

impl InNamespace {
    fn is_usable(&self) -> bool {
        self.namespace.is_alive() && self.inside.get().is_none_or(Result::is_ok)
    }
}

impl LocalNetwork {
    pub fn new(walls: &Walls) -> Self {
        match walls.needs_own_network() {
            true => Self::Own(OnceCell::new()),
            false => Self::Host(OnceCell::new()),
        }
    }

    pub fn is_current(&self, walls: &Walls) -> bool {
        match self {
            Self::Host(_) => !walls.needs_own_network(),
            Self::Own(own) => {
                walls.needs_own_network() && own.get().is_none_or(InNamespace::is_usable)
            }
        }
    }

    /// The one that every process of the session must start under, if there is such a one.
    pub fn supervisor(&self) -> Result<Option<Arc<Supervisor>>, Error> {
        match self {
            Self::Host(_) => Ok(None),
            Self::Own(own) => match own.get() {
                Some(own) => Ok(Some(own.supervisor.clone())),
                None => Err(Error::Proxy(std::io::ErrorKind::NotConnected.into())),
            },
        }
    }

    pub async fn connect(
        &self,
        access: &Access,
        proxy: &Arc<Proxy>,
        spares: &Spares,
    ) -> Result<Endpoint, Error> {
        let url = match self {
            Self::Host(host) => {
                let listen = async || {
                    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
                    let (address, shared) = (listener.local_addr()?, SharedListener::new(listener));
                    Ok(OnLoopback { address, admission: shared.admit(proxy)?, _listener: shared })
                };
                let host = host.get_or_try_init(listen).await.map_err(Error::Proxy)?;
                host.admission.url(host.address)
            }
            Self::Own(own) => {
                let start = async || {
                    let (supervisor, namespace) = spares.take_with_network()?;
                    let (namespace, proxy) = (namespace.into(), proxy.clone());
                    Ok::<_, Error>(InNamespace {
                        supervisor,
                        namespace,
                        proxy,
                        inside: OnceCell::new(),
                    })
                };
                own.get_or_try_init(start).await?;
                Inside::url()
            }
        };
        Ok(Endpoint { url, ca_bundle: access.ca_bundle.clone() })
    }

    /// Waits until the proxy listens in the session's own network. [`Self::connect`] does not, so
    /// that the namespace is made while a command is being prepared.
    pub async fn until_ready(&self) -> Result<(), Error> {
        let Self::Own(own) = self else { return Ok(()) };
        let Some(InNamespace { namespace, proxy, inside, .. }) = own.get() else { return Ok(()) };
        match inside.get_or_init(|| proxy.serve_namespace(namespace.clone())).await {
            Ok(inside) => inside.forward_ports().await,
            Err(error) => return Err(Error::Proxy(std::io::Error::other(error.to_string()))),
        }
        Ok(())
    }
}
