//! A connection to one host and port, once the guard has allowed it.

use std::io::{self, Cursor};
use std::sync::Arc;

use hermes_config::hosts::parse_host;
use hermes_core::NetworkRefusal;
use rustls::server::Acceptor;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::forward::{Forwarder, Target};
use super::front::{IDLE_TIMEOUT, serve_tunnel};
use super::{Proxy, Stream};
use crate::Destination;
use crate::guard::Connection;

const BUFFER_BYTES: usize = 64 * 1024;
const FIRST_READ_BYTES: usize = 8 * 1024;
const MAX_HELLO_BYTES: usize = 64 * 1024;
const TLS_HANDSHAKE: u8 = 0x16;

/// With `inspect`, a TLS or HTTP client must name the tunnel's host: one address often serves many.
pub(super) async fn run(
    proxy: Arc<Proxy>,
    client: Box<dyn Stream>,
    to: Destination,
    server: Connection,
    inspect: bool,
) {
    let _ = match inspect {
        true => run_inspected(proxy, client, to, server).await,
        false => splice(client, server.stream).await,
    };
}

async fn run_inspected(
    proxy: Arc<Proxy>,
    mut client: Box<dyn Stream>,
    to: Destination,
    mut server: Connection,
) -> io::Result<()> {
    let is_bound = server.policy.is_bound(&to);
    let mut first = Vec::with_capacity(FIRST_READ_BYTES);
    let mut peeked = [0];
    tokio::select! {
        read = client.read_buf(&mut first) => drop(read?),
        // In some protocols the server speaks first. Such a connection carries no secret.
        _ = server.stream.peek(&mut peeked) => return splice(client, server.stream).await,
    }
    let tls = first.first() == Some(&TLS_HANDSHAKE);
    if tls {
        let name = timeout(IDLE_TIMEOUT, read_hello(&mut client, &mut first)).await??;
        // An entry for an address allows whatever is served there.
        let is_free = to.address().is_some() && !is_bound;
        if !is_free && name.is_some_and(|name| parse_host(&name).as_ref() != Some(&to.host)) {
            let guard = proxy.guard();
            guard.note(&guard.refuse(&to, NetworkRefusal::OtherName));
            return Ok(());
        }
    }
    if !is_bound && (tls || !is_http(&first)) {
        server.stream.write_all(&first).await?;
        return splice(client, server.stream).await;
    }

    let (reader, writer) = tokio::io::split(client);
    client = Box::new(tokio::io::join(Cursor::new(first).chain(reader), writer));
    if tls {
        let acceptor = TlsAcceptor::from(proxy.authority.stand_in(to.name()).await?);
        client = Box::new(timeout(IDLE_TIMEOUT, acceptor.accept(client)).await??);
    }
    serve_tunnel(client, Forwarder::new(proxy, Some(server)), Target { to, tls }).await;
    Ok(())
}

fn is_http(first: &[u8]) -> bool {
    let line = first.split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
    line.ends_with(b" HTTP/1.1") || line.ends_with(b" HTTP/1.0")
}

/// Adds to `seen` until it holds a whole ClientHello, and returns the server name in that.
pub(crate) async fn read_hello(
    client: &mut (impl AsyncRead + Unpin),
    seen: &mut Vec<u8>,
) -> io::Result<Option<String>> {
    let (mut acceptor, mut fed) = (Acceptor::default(), 0);
    loop {
        if fed == seen.len() && (fed >= MAX_HELLO_BYTES || client.read_buf(seen).await? == 0) {
            return Err(io::ErrorKind::InvalidData.into());
        }
        match acceptor.read_tls(&mut &seen[fed..])? {
            0 => return Err(io::ErrorKind::InvalidData.into()),
            taken => fed += taken,
        }
        if let Some(accepted) = acceptor.accept().map_err(|(error, _)| io::Error::other(error))? {
            return Ok(accepted.client_hello().server_name().map(str::to_owned));
        }
    }
}

pub(super) async fn splice(mut client: impl Stream, mut server: impl Stream) -> io::Result<()> {
    tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, BUFFER_BYTES, BUFFER_BYTES)
        .await
        .map(drop)
}
