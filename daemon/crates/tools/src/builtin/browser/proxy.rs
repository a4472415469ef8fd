//! The SOCKS5 proxy that is a browser's only way to the network.
//!
//! Chromium hands over names unresolved, so pages, redirects, subresources, workers and
//! WebSockets all meet the same check, and each connection goes to an address that passed it.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hermes_egress::{Destination, Guard, NetError};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

const MAX_CONNECTIONS: usize = 256;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(8);

const VERSION: u8 = 5;
const NO_LOGIN: [u8; 2] = [VERSION, 0];
const CONNECTED: [u8; 10] = [VERSION, 0, 0, 1, 0, 0, 0, 0, 0, 0];
const NOT_ALLOWED: [u8; 10] = [VERSION, 2, 0, 1, 0, 0, 0, 0, 0, 0];

pub(super) struct Proxy {
    address: SocketAddr,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<()>,
}

struct Shared {
    guard: Mutex<Guard>,
    last_failure: Mutex<Option<String>>,
}

impl Proxy {
    pub async fn start(guard: Guard) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let shared = Arc::new(Shared { guard: Mutex::new(guard), last_failure: Mutex::default() });
        let server = AbortOnDropHandle::new(tokio::spawn(accept(listener, shared.clone())));
        Ok(Self { address, shared, _server: server })
    }

    pub fn url(&self) -> String {
        format!("socks5://{}", self.address)
    }

    /// Starts an action, under the settings of the run that asks for it.
    pub fn begin(&self, guard: Guard) {
        *self.shared.guard.lock() = guard;
        *self.shared.last_failure.lock() = None;
    }

    /// Why a connection last failed in this action. Chromium only learns that it did.
    pub fn last_failure(&self) -> Option<String> {
        self.shared.last_failure.lock().clone()
    }
}

async fn accept(listener: TcpListener, shared: Arc<Shared>) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((client, _)) => drop(connections.spawn(serve(client, shared.clone()))),
                // Out of descriptors, most likely.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            },
        }
    }
}

async fn serve(mut client: TcpStream, shared: Arc<Shared>) -> io::Result<()> {
    let to = timeout(REQUEST_TIMEOUT, read_request(&mut client)).await??;
    let guard = shared.guard.lock().clone();
    match guard.connect(&to).await {
        Ok(mut server) => {
            client.set_nodelay(true)?;
            client.write_all(&CONNECTED).await?;
            tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
        }
        Err(error) => {
            if matches!(error, NetError::Wall { .. }) {
                guard.note(&error);
            }
            *shared.last_failure.lock() = Some(error.to_string());
            client.write_all(&NOT_ALLOWED).await
        }
    }
}

/// Chromium always asks to connect by name, also when the name is an address.
async fn read_request(client: &mut TcpStream) -> io::Result<Destination> {
    const CONNECT_BY_NAME: u32 = u32::from_be_bytes([VERSION, 1, 0, 3]);
    let require = |holds: bool| if holds { Ok(()) } else { Err(io::ErrorKind::InvalidData) };
    require(client.read_u8().await? == VERSION)?;
    read_counted(client).await?;
    client.write_all(&NO_LOGIN).await?;
    require(client.read_u32().await? == CONNECT_BY_NAME)?;
    let host = String::from_utf8_lossy(&read_counted(client).await?).into_owned();
    Destination::new(&host, client.read_u16().await?).ok_or(io::ErrorKind::InvalidData.into())
}

async fn read_counted(client: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; client.read_u8().await?.into()];
    client.read_exact(&mut bytes).await?;
    Ok(bytes)
}
