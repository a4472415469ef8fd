//! The operator's outgoing proxy, from the usual variables.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hermes_config::Snapshot;
use hermes_model::NoProxy;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Url;

use crate::NetError;

const PLAIN: [&str; 4] = ["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"];
const SECURE: [&str; 4] = ["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"];
const MAX_REPLY_BYTES: usize = 16 * 1024;

/// No `Debug`: the URL may hold a password.
pub struct Upstream(Url);

impl Upstream {
    /// The proxy for a connection, if there is one.
    pub(crate) fn choose(
        snapshot: &Snapshot,
        host: &str,
        port: u16,
        plain: bool,
    ) -> Result<Option<Self>, NetError> {
        let setting = first_set(snapshot, if plain { &PLAIN } else { &SECURE });
        let Some((name, value)) = setting.filter(|_| !NoProxy::new(snapshot).covers(host, port))
        else {
            return Ok(None);
        };
        let url = parse(value).filter(|url| url.scheme() == "http");
        url.map(|url| Some(Self(url))).ok_or(NetError::Proxy(name))
    }

    pub(crate) fn may_carry(snapshot: &Snapshot, host: &str) -> bool {
        !Self::hosts(snapshot).is_empty() && !NoProxy::new(snapshot).covers_every_port(host)
    }

    /// The proxies' own names. The operator chose them, so they may be private.
    pub fn hosts(snapshot: &Snapshot) -> Vec<String> {
        let host = |names: &[&'static str]| {
            Some(parse(first_set(snapshot, names)?.1)?.host_str()?.to_owned())
        };
        [host(&PLAIN), host(&SECURE)].into_iter().flatten().collect()
    }

    pub(crate) async fn connect(&self) -> io::Result<TcpStream> {
        let own_host = self.0.host_str().unwrap_or_default().trim_matches(['[', ']']);
        TcpStream::connect((own_host, self.0.port().unwrap_or(80))).await
    }

    /// A connection to `host` by `CONNECT`.
    pub(crate) async fn tunnel(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let mut stream = self.connect().await?;
        let target =
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let login = self.login().map(|login| format!("Proxy-Authorization: {login}\r\n"));
        let login = login.unwrap_or_default();
        let request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n{login}\r\n");
        stream.write_all(request.as_bytes()).await?;
        // Byte by byte, because what follows the reply belongs to the tunnel.
        let mut reply = Vec::new();
        while !reply.ends_with(b"\r\n\r\n") && reply.len() < MAX_REPLY_BYTES {
            reply.push(stream.read_u8().await?);
        }
        match String::from_utf8_lossy(&reply).split_whitespace().nth(1).unwrap_or_default() {
            "200" => Ok(stream),
            status => Err(io::Error::other(format!("the proxy answered {status:.3}"))),
        }
    }

    /// The value of `Proxy-Authorization`.
    pub(crate) fn login(&self) -> Option<String> {
        if self.0.username().is_empty() {
            return None;
        }
        let login = format!("{}:{}", self.0.username(), self.0.password().unwrap_or_default());
        // Read as one form name, to undo the percent-encoding.
        let login = login.replace('+', "%2B").replace('&', "%26").replace('=', "%3D");
        let login: String = url::form_urlencoded::parse(login.as_bytes()).map(|p| p.0).collect();
        Some(format!("Basic {}", STANDARD.encode(login)))
    }
}

fn first_set<'a>(
    snapshot: &'a Snapshot,
    names: &[&'static str],
) -> Option<(&'static str, &'a str)> {
    let mut values = names.iter().filter_map(|&name| Some((name, snapshot.var(name)?.trim())));
    values.find(|(_, value)| !value.is_empty())
}

fn parse(value: &str) -> Option<Url> {
    let scheme = if value.contains("://") { "" } else { "http://" };
    Url::parse(&format!("{scheme}{value}")).ok()
}
