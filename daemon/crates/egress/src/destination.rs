//! Where a connection goes, in one spelling.

use std::fmt;
use std::net::IpAddr;

use hermes_config::hosts::{HostRule, parse_host, split_port};
use url::{Host, Url};

use crate::NetError;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Destination {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Destination {
    pub fn new(host: &str, port: u16) -> Option<Self> {
        Some(Self { host: parse_host(host)?, port })
    }

    /// Reads `HOST` or `HOST:PORT`.
    pub fn parse(text: &str, default_port: u16) -> Option<Self> {
        let (host, port) = split_port(text);
        Self::new(host, port.map_or(Some(default_port), |port| port.parse().ok())?)
    }

    pub fn of_url(url: &Url) -> Result<Self, NetError> {
        check_scheme(url)?;
        let host = url.host_str().ok_or(url::ParseError::EmptyHost)?;
        let found = url.port_or_known_default().and_then(|port| Self::new(host, port));
        Ok(found.ok_or(url::ParseError::InvalidDomainCharacter)?)
    }

    /// The entry of `terminal.allowed_hosts` that allows it.
    pub fn entry(&self) -> String {
        if matches!(self.port, 80 | 443) { self.host.to_string() } else { self.to_string() }
    }

    pub fn is_covered_by(&self, rule: &HostRule) -> bool {
        rule.covers(&self.host, self.port)
    }

    /// The host, with no brackets around an IPv6 address.
    pub(crate) fn name(&self) -> String {
        self.address().map_or_else(|| self.host.to_string(), |address| address.to_string())
    }

    pub(crate) fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Domain(_) => None,
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
        }
    }

    pub(crate) fn is_loopback(&self) -> bool {
        is_loopback(&self.host)
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}

/// Whether it means "this machine" without a lookup.
pub(crate) fn is_loopback(host: &Host) -> bool {
    match host {
        Host::Domain(name) => name == "localhost" || name.ends_with(".localhost"),
        Host::Ipv4(address) => crate::address::is_own((*address).into()),
        Host::Ipv6(address) => crate::address::is_own((*address).into()),
    }
}

/// Reads an http or https URL. One with no scheme, as people write them, is https.
pub fn parse_url(text: &str) -> Result<Url, NetError> {
    let text = text.trim();
    let authority = text.split(['/', '?', '#']).next().unwrap_or_default();
    let bare = authority.ends_with(']')
        || authority.rsplit_once(':').is_none_or(|(_, port)| port.parse::<u16>().is_ok());
    if bare && !authority.is_empty() {
        return Ok(Url::parse(&format!("https://{text}"))?);
    }
    let url = Url::parse(text)?;
    check_scheme(&url)?;
    Ok(url)
}

fn check_scheme(url: &Url) -> Result<(), NetError> {
    match url.scheme() {
        "http" | "https" => Ok(()),
        other => Err(NetError::Scheme(other.to_owned())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_http_urls_are_read() {
        for (text, expected) in [
            (" example.com/a:b ", "https://example.com/a:b"),
            ("example.com:8443", "https://example.com:8443/"),
            ("HTTP://0x7f.1/", "http://127.0.0.1/"),
            ("http://2130706433", "http://127.0.0.1/"),
        ] {
            assert_eq!(parse_url(text).unwrap().as_str(), expected);
        }
        for text in ["file:///a", "FILE:/a", "view-source:http://a/", "data:,a", "chrome://gpu"] {
            assert!(matches!(parse_url(text), Err(NetError::Scheme(_))), "{text}");
        }
        assert!(parse_url("/a/file").is_err() && parse_url("").is_err());
    }
}
