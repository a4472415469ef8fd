//! Checks URLs, and the addresses that their names resolve to.

use std::io;
use std::net::IpAddr;

use hermes_config::{Live, keys};
use url::{Host, Url};

use super::Upstream;
use super::address::{Reach, reach};
use super::blocklist::{Blocklist, BlocklistError};

#[derive(Debug, thiserror::Error)]
pub(crate) enum NetError {
    #[error("that is not a URL: {0}")]
    Malformed(#[from] url::ParseError),
    #[error("refused: only http and https URLs can be opened, not {0}:")]
    Scheme(String),
    #[error(
        "refused: {0} is a private address. The operator can allow those with \
         security.allow_private_urls"
    )]
    Private(String),
    #[error("refused: {0} is a link-local or cloud metadata address, which is never allowed")]
    Metadata(String),
    #[error(transparent)]
    Blocklist(#[from] BlocklistError),
    #[error("cannot find the host {host}: {source}")]
    Lookup { host: String, source: io::Error },
    #[error("cannot connect to {host}: {source}")]
    Connect { host: String, source: io::Error },
    #[error("{0} is not an http:// proxy URL; correct or unset it")]
    Proxy(&'static str),
}

/// Reads an http or https URL. One with no scheme, as people write them, is https.
pub(crate) fn parse_url(text: &str) -> Result<Url, NetError> {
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

/// Applies the newest settings at every check.
#[derive(Clone)]
pub(crate) struct Guard(pub Live);

impl Guard {
    pub async fn check_url(&self, url: &Url) -> Result<(), NetError> {
        check_scheme(url)?;
        let host = match url.host().ok_or(url::ParseError::EmptyHost)? {
            Host::Ipv6(address) => address.to_string(),
            host => host.to_string(),
        };
        self.check_host(&host).await
    }

    /// For a connection that something else makes, such as the operator's proxy.
    pub async fn check_host(&self, host: &str) -> Result<(), NetError> {
        // Behind a proxy, names may not resolve here at all.
        let proxied = || Upstream::may_carry(&self.0.now(), host);
        if self.allows_private() && host.parse::<IpAddr>().is_err() && proxied() {
            return self.check_blocklist(host).await;
        }
        self.resolve(host).await.map(drop)
    }

    /// The addresses of `host`, if all are allowed. Connect to these: a second lookup could differ.
    pub async fn resolve(&self, host: &str) -> Result<Vec<IpAddr>, NetError> {
        self.check_blocklist(host).await?;
        let name = host.trim_end_matches('.');
        let addresses = if name == "localhost" || name.ends_with(".localhost") {
            vec![IpAddr::from([127, 0, 0, 1]), IpAddr::from(std::net::Ipv6Addr::LOCALHOST)]
        } else {
            let found = tokio::net::lookup_host((host, 0)).await;
            let found = found.map_err(|source| NetError::Lookup { host: host.into(), source })?;
            found.map(|address| address.ip()).collect()
        };
        judge(host, &addresses, self.allows_private())?;
        Ok(addresses)
    }

    async fn check_blocklist(&self, host: &str) -> Result<(), NetError> {
        Ok(Blocklist::load(&self.0.now()).await?.check(host)?)
    }

    fn allows_private(&self) -> bool {
        self.0.now().get(&keys::web::ALLOW_PRIVATE_URLS)
    }
}

fn judge(host: &str, addresses: &[IpAddr], allow_private: bool) -> Result<(), NetError> {
    match addresses.iter().copied().map(reach).max() {
        Some(Reach::Metadata) => Err(NetError::Metadata(host.to_owned())),
        Some(Reach::Private) if !allow_private => Err(NetError::Private(host.to_owned())),
        _ => Ok(()),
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
}
