//! How a container reaches its session's proxy.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::sync::Arc;

use hermes_egress::{Inside, Proxy};
use hermes_process::NetworkNamespace;
use hermes_secret::Secret;
use parking_lot::Mutex;
use serde_json::Value;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::engine::{Engine, NAME};
use super::helper::{self, Helper};
use super::spec::bind;
use crate::Error;
use crate::remote::{Channel, complaint, unavailable};

const SOCKET: &str = "/hermesd/socket";

/// The socket that the helper connects to, once. Then it is closed, before any command runs.
pub(super) struct Rendezvous {
    helper: Arc<Helper>,
    directory: TempDir,
    listener: UnixListener,
}

impl Rendezvous {
    /// It blocks.
    pub fn new(helper: Arc<Helper>) -> io::Result<Self> {
        let parent = helper.directory.parent().unwrap_or(&helper.directory);
        let directory = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o700))
            .tempdir_in(parent)?;
        // A socket's path is short, and a home's may be long.
        let opened = File::open(directory.path())?;
        let path = format!("/proc/self/fd/{}/socket", opened.as_raw_fd());
        let listener = UnixListener::bind(&path)?;
        listener.set_nonblocking(true)?;
        // The image's user is unknown.
        fs::set_permissions(path, Permissions::from_mode(0o666))?;
        Ok(Self { helper, directory, listener })
    }

    pub fn mounts(&self) -> [Value; 2] {
        [
            bind(&self.helper.directory, helper::INSIDE.as_ref(), true),
            bind(&self.directory.path().join("socket"), SOCKET.as_ref(), true),
        ]
    }

    pub async fn meet(self, engine: &Engine, container: &str) -> Result<ContainerNetwork, Error> {
        let listener = tokio::net::UnixListener::from_std(self.listener).map_err(Error::Proxy)?;
        let mut channel = engine.exec(container, self.helper.command(SOCKET)).await?;
        let mut discard = tokio::io::sink();
        let connection = tokio::select! {
            biased;
            accepted = listener.accept() => accepted.and_then(|(stream, _)| stream.into_std()),
            _ = tokio::io::copy(&mut channel.stdout, &mut discard) => {
                let reason = complaint(&mut channel.stderr).await;
                return Err(unavailable(NAME, format!("the proxy's helper did not run: {reason}")));
            }
        };
        let namespace = NetworkNamespace::over(connection.map_err(Error::Proxy)?);
        Ok(ContainerNetwork {
            namespace: Some(namespace).into(),
            inside: OnceCell::new(),
            _helper: channel,
            _directory: self.directory,
        })
    }
}

pub(super) struct ContainerNetwork {
    /// Until the proxy has it.
    namespace: Mutex<Option<NetworkNamespace>>,
    inside: OnceCell<Inside>,
    _helper: Channel,
    /// Holds the source of a mount, which some engines look at again.
    _directory: TempDir,
}

impl ContainerNetwork {
    pub fn is_alive(&self) -> bool {
        match self.inside.get() {
            Some(inside) => inside.is_alive(),
            None => self.namespace.lock().is_some(),
        }
    }

    /// The proxy's URL in the container.
    pub async fn connect(&self, proxy: &Arc<Proxy>) -> io::Result<Secret> {
        let listen = async || {
            let namespace = self.namespace.lock().take().ok_or(io::ErrorKind::NotConnected)?;
            proxy.serve_namespace(namespace.into()).await
        };
        let inside = self.inside.get_or_try_init(listen).await?;
        inside.forward_ports().await;
        Ok(Inside::url())
    }
}
