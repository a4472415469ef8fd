//! Checks a destination and the addresses that its name resolves to, and connects to those.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use hermes_config::Live;
use hermes_config::keys::walls::NetworkMode;
use hermes_core::{NetworkOutcome, NetworkRefusal};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use url::{Host, Url};

use crate::address::{Reach, is_link_local, is_own, reach};
use crate::policy::{Client, Extent, Listing, Policy};
use crate::{Blocklist, Destination, NetError, Rules, SessionNetwork, Upstream};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
const LOOPBACK: [IpAddr; 2] = [IpAddr::V4(Ipv4Addr::LOCALHOST), IpAddr::V6(Ipv6Addr::LOCALHOST)];

/// Applies the newest settings at every check.
#[derive(Clone)]
pub struct Guard {
    pub(crate) rules: Arc<Rules>,
    pub(crate) network: Arc<SessionNetwork>,
    client: Client,
    asks: bool,
    /// What [`Self::check_url`] found for each host, as a resolver is not told the port.
    checked: Arc<Mutex<HashMap<Host, Extent>>>,
}

pub(crate) struct Connection {
    pub stream: TcpStream,
    /// What it was made under.
    pub policy: Arc<Policy>,
    pub is_private: bool,
    /// It leads to the operator's proxy, which takes plain requests by their whole URL.
    pub relay: Option<Upstream>,
}

impl Guard {
    /// For the web tools, outside any session.
    pub fn new(live: Live) -> Self {
        Self::for_web_tools(Rules::new(live), Arc::default())
    }

    pub fn for_web_tools(rules: Rules, network: Arc<SessionNetwork>) -> Self {
        let (rules, checked) = (Arc::new(rules), Arc::default());
        Self { rules, network, client: Client::WebTool, asks: true, checked }
    }

    pub(crate) fn for_commands(rules: Rules, network: Arc<SessionNetwork>) -> Self {
        Self { client: Client::Command, ..Self::for_web_tools(rules, network) }
    }

    /// It refuses what nobody has approved yet.
    pub fn without_asking(self) -> Self {
        Self { asks: false, ..self }
    }

    pub fn live(&self) -> &Live {
        &self.rules.live
    }

    /// For a connection that something else makes, to what [`Self::resolve`] gives.
    pub async fn check_url(&self, url: &Url) -> Result<(), NetError> {
        let (to, policy) = (Destination::of_url(url)?, self.rules.policy());
        let proxied = Upstream::may_carry(&policy.snapshot, &to.name());
        let (extent, _) = self.admit(&policy, &to, proxied).await?;
        self.checked.lock().insert(to.host, extent);
        Ok(())
    }

    /// As [`Self::check_url`] for a browser, which also reaches the session's own servers.
    pub async fn check_page(&self, url: &Url) -> Result<(), NetError> {
        match self.connect_inside(&self.rules.policy(), &Destination::of_url(url)?).await {
            Some(_) => Ok(()),
            None => self.check_url(url).await,
        }
    }

    /// For a service that the operator chose: only the list applies, whatever its address.
    pub async fn check_service(&self, url: &Url) -> Result<(), NetError> {
        let policy = self.rules.policy();
        if policy.mode != NetworkMode::Host {
            let to = Destination::of_url(url)?;
            let (listing, _) = self.extent(&policy, &to).await?;
            self.audit(&policy, &to, listing, &[]);
        }
        Ok(())
    }

    /// The addresses of `host`, if all are allowed. Connect to these: a second lookup could differ.
    pub async fn resolve(&self, host: &str) -> Result<Vec<IpAddr>, NetError> {
        let to = Destination::new(host, 443).ok_or(url::ParseError::InvalidDomainCharacter)?;
        let (policy, checked) = (self.rules.policy(), self.checked.lock().get(&to.host).copied());
        let Some(extent) = checked else { return Ok(self.admit(&policy, &to, false).await?.1) };
        let addresses = lookup(&to).await?;
        self.judge(&policy, &to, &addresses, extent)?;
        Ok(addresses)
    }

    pub async fn connect(&self, to: &Destination) -> Result<TcpStream, NetError> {
        Ok(self.open(to, false).await?.stream)
    }

    /// With `plain`, the connection is for unencrypted requests and not for a tunnel.
    pub(crate) async fn open(&self, to: &Destination, plain: bool) -> Result<Connection, NetError> {
        let (policy, host) = (self.rules.policy(), to.name());
        if let Some(stream) = self.connect_inside(&policy, to).await {
            return Ok(Connection { stream, policy, is_private: true, relay: None });
        }
        let upstream = Upstream::choose(&policy.snapshot, &host, to.port, plain || to.port == 80)?;
        let (_, addresses) = self.admit(&policy, to, upstream.is_some()).await?;
        let is_private =
            upstream.is_none() && addresses.iter().all(|&it| reach(it) == Reach::Private);
        let mut stream = Err(io::ErrorKind::NotFound.into());
        match &upstream {
            Some(upstream) if plain => stream = in_time(upstream.connect()).await,
            Some(upstream) => stream = in_time(upstream.tunnel(&host, to.port)).await,
            None => {
                for address in addresses {
                    stream = in_time(TcpStream::connect((address, to.port))).await;
                    if stream.is_ok() {
                        break;
                    }
                }
            }
        }
        let stream = stream.map_err(|source| NetError::Connect { host, source })?;
        Ok(Connection { stream, policy, is_private, relay: upstream.filter(|_| plain) })
    }

    /// Behind the wall, loopback is the session's own, unless an entry names the machine's.
    async fn connect_inside(&self, policy: &Policy, to: &Destination) -> Option<TcpStream> {
        let namespace = self.network.namespace_for(to)?;
        // A secret must never be sent to a server that a command started.
        if policy.listing(to) == Listing::Exact || policy.is_bound(to) {
            return None;
        }
        for address in lookup(to).await.ok()? {
            if let Ok(stream) = in_time(namespace.connect((address, to.port).into())).await {
                return Some(stream);
            }
        }
        None
    }

    /// A name is not looked up until it is allowed, since a lookup carries data out too. There
    /// may be no address if the operator's proxy is to find it.
    async fn admit(
        &self,
        policy: &Policy,
        to: &Destination,
        proxied: bool,
    ) -> Result<(Extent, Vec<IpAddr>), NetError> {
        if self.client == Client::WebTool {
            Blocklist::load(&policy.snapshot).await?.check(&to.name())?;
        }
        let (listing, extent) = self.extent(policy, to).await?;
        let left_to_proxy = proxied && to.address().is_none();
        if left_to_proxy && extent == Extent::ThisMachine && !policy.is_walled() {
            return Ok((extent, Vec::new()));
        }
        let found = lookup(to).await;
        let addresses = found.as_deref().unwrap_or_default();
        self.judge(policy, to, addresses, extent)?;
        // Behind a proxy, names may not resolve here at all.
        let is_vouched_for =
            extent > Extent::Public || (listing > Listing::Unlisted && policy.is_walled());
        let addresses = match found {
            Err(_) if left_to_proxy && is_vouched_for => Vec::new(),
            found => found?,
        };
        self.audit(policy, to, listing, &addresses);
        Ok((extent, addresses))
    }

    /// Asks a person about an unlisted host, where that is possible.
    async fn extent(
        &self,
        policy: &Policy,
        to: &Destination,
    ) -> Result<(Listing, Extent), NetError> {
        let listing = policy.listing(to);
        if let Some(extent) = policy.extent(listing, self.client) {
            return Ok((listing, extent));
        }
        let approvals = &self.network.approvals;
        let reason = match policy.mode {
            NetworkMode::None => NetworkRefusal::NoNetwork,
            _ if to.address().is_some_and(is_link_local) => NetworkRefusal::LinkLocal,
            // A script that waits for its own server to start must not raise a question.
            _ if self.network.namespace_for(to).is_some() => NetworkRefusal::Loopback,
            _ if policy.is_tenant => NetworkRefusal::Unlisted,
            _ => {
                let mut approved = approvals.known(to);
                if approved.is_none() && self.asks {
                    approved = approvals.ask(to).await;
                }
                match approved {
                    Some(true) => return Ok((Listing::Exact, Extent::ThisMachine)),
                    Some(false) => NetworkRefusal::Denied,
                    None => NetworkRefusal::Unlisted,
                }
            }
        };
        Err(self.refuse(to, reason))
    }

    fn judge(
        &self,
        policy: &Policy,
        to: &Destination,
        addresses: &[IpAddr],
        extent: Extent,
    ) -> Result<(), NetError> {
        let is_reported = policy.is_walled() || self.client == Client::Command;
        match judge(&to.name(), addresses, extent > Extent::Public) {
            Err(NetError::Metadata(_)) if is_reported => {
                Err(self.refuse(to, NetworkRefusal::LinkLocal))
            }
            Err(_) if is_reported => Err(self.refuse(to, NetworkRefusal::Private)),
            Ok(()) if extent < Extent::ThisMachine && addresses.iter().copied().any(is_own) => {
                Err(self.refuse(to, NetworkRefusal::Private))
            }
            judged => judged,
        }
    }

    fn audit(&self, policy: &Policy, to: &Destination, listing: Listing, addresses: &[IpAddr]) {
        let is_private = || addresses.iter().any(|&address| reach(address) > Reach::Public);
        if policy.mode == NetworkMode::Audit
            && (listing == Listing::Unlisted || (listing == Listing::Loose && is_private()))
        {
            self.network.reports.record(to, NetworkOutcome::Audited);
        }
    }

    pub(crate) fn refuse(&self, to: &Destination, reason: NetworkRefusal) -> NetError {
        self.network.reports.record(to, NetworkOutcome::Refused { reason });
        NetError::Wall { to: to.clone(), reason }
    }

    /// Has the model told of a failure that the program which met it may not explain.
    pub fn note(&self, error: &NetError) {
        self.network.reports.note(error.to_string());
    }
}

async fn lookup(to: &Destination) -> Result<Vec<IpAddr>, NetError> {
    match to.address() {
        Some(address) => Ok(vec![address]),
        None if to.is_loopback() => Ok(LOOPBACK.to_vec()),
        None => match tokio::net::lookup_host((to.name(), 0)).await {
            Ok(found) => Ok(found.map(|address| address.ip()).collect()),
            Err(source) => Err(NetError::Lookup { host: to.name(), source }),
        },
    }
}

fn judge(host: &str, addresses: &[IpAddr], allow_private: bool) -> Result<(), NetError> {
    match addresses.iter().copied().map(reach).max() {
        Some(Reach::Metadata) => Err(NetError::Metadata(host.to_owned())),
        Some(Reach::Private) if !allow_private => Err(NetError::Private(host.to_owned())),
        _ if addresses.iter().copied().any(is_link_local) => {
            Err(NetError::Metadata(host.to_owned()))
        }
        _ => Ok(()),
    }
}

async fn in_time(attempt: impl Future<Output = io::Result<TcpStream>>) -> io::Result<TcpStream> {
    let stream = tokio::time::timeout(CONNECT_TIMEOUT, attempt).await??;
    stream.set_nodelay(true)?;
    Ok(stream)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_bad_address_refuses_a_name() {
        let judged = |addresses: &[&str], allow| {
            let addresses: Vec<_> = addresses.iter().map(|text| text.parse().unwrap()).collect();
            judge("name", &addresses, allow)
        };
        assert!(judged(&["1.1.1.1"], false).is_ok());
        assert!(matches!(judged(&["1.1.1.1", "10.0.0.1"], false), Err(NetError::Private(_))));
        assert!(judged(&["1.1.1.1", "10.0.0.1"], true).is_ok());
        assert!(matches!(judged(&["10.0.0.1", "169.254.0.9"], true), Err(NetError::Metadata(_))));
    }

    #[test]
    fn no_entry_opens_a_link_local_address() {
        for address in ["169.254.0.9", "::ffff:169.254.0.9", "64:ff9b::a9fe:9", "fe80::9"] {
            let judged = judge("name", &[address.parse().unwrap()], true);
            assert!(matches!(judged, Err(NetError::Metadata(_))), "{address}");
        }
    }
}
