//! HTTP clients whose proxies and certificates come from a snapshot.

use std::path::PathBuf;
use std::time::Duration;

use hermes_config::Snapshot;
use reqwest::{Certificate, Client, ClientBuilder, Proxy, Url, redirect};

use crate::no_proxy::NoProxy;

const CA_VARIABLES: [&str; 4] =
    ["HERMES_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_IDLE_CONNECTIONS: usize = 32;
const MAX_REDIRECTS: usize = 5;

#[derive(Debug, thiserror::Error)]
pub enum NetworkError {
    #[error("{0} is not an http:// or https:// proxy URL; correct or unset it")]
    Proxy(&'static str),
    #[error("cannot use the CA certificates in {}: {reason}", path.display())]
    Certificates { path: PathBuf, reason: String },
    #[error("cannot set up the HTTP client: {0}")]
    Client(String),
}

/// A client that follows redirects only within one origin, so that headers never leave it.
/// Building one reads the system's certificates: keep it.
pub async fn http_client(snapshot: &Snapshot) -> Result<Client, NetworkError> {
    http_client_with(snapshot, |builder| builder).await
}

/// As [`http_client`], with the caller's own settings on top.
pub async fn http_client_with(
    snapshot: &Snapshot,
    adjust: impl Fn(ClientBuilder) -> ClientBuilder + Send + 'static,
) -> Result<Client, NetworkError> {
    Network::new(snapshot).client(adjust).await
}

/// All that distinguishes one client from another. No `Debug`: a proxy URL may hold a password.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Network {
    http_proxy: Option<(&'static str, String)>,
    https_proxy: Option<(&'static str, String)>,
    no_proxy: NoProxy,
    pub ca_file: Option<PathBuf>,
    pub verify: bool,
    uses_tls: bool,
}

impl Network {
    pub fn new(snapshot: &Snapshot) -> Self {
        let first = |names: &[&'static str]| {
            names.iter().find_map(|&name| {
                let value = snapshot.var(name).map(str::trim).filter(|value| !value.is_empty())?;
                Some((name, value.to_owned()))
            })
        };
        Self {
            http_proxy: first(&["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]),
            https_proxy: first(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
            no_proxy: NoProxy::new(snapshot),
            ca_file: first(&CA_VARIABLES).map(|(_, path)| expand_home(snapshot, &path)),
            verify: true,
            uses_tls: true,
        }
    }

    /// For plain HTTP only, which spares loading any certificate.
    pub fn without_tls(self) -> Self {
        if self.http_proxy.as_ref().is_some_and(|(_, url)| url.starts_with("https:")) {
            return self;
        }
        Self { https_proxy: None, ca_file: None, uses_tls: false, ..self }
    }

    pub async fn client(
        self,
        adjust: impl Fn(ClientBuilder) -> ClientBuilder + Send + 'static,
    ) -> Result<Client, NetworkError> {
        let built = tokio::task::spawn_blocking(move || self.build(adjust)).await;
        built.map_err(|error| NetworkError::Client(error.to_string()))?
    }

    fn build(
        &self,
        adjust: impl Fn(ClientBuilder) -> ClientBuilder,
    ) -> Result<Client, NetworkError> {
        // An error only means that it was installed before.
        #[expect(
            deprecated,
            reason = "ring has no post-quantum exchange, but builds without cmake"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let private = self.certificates()?;
        if self.uses_tls {
            match adjust(self.builder()?.tls_certs_merge(private.clone())).build() {
                Ok(client) => return Ok(client),
                Err(error) => tracing::warn!("no system CA certificates: {}", describe(error)),
            }
        }
        let built = adjust(self.builder()?.tls_certs_only(private)).build();
        built.map_err(|error| NetworkError::Client(describe(error)))
    }

    fn builder(&self) -> Result<ClientBuilder, NetworkError> {
        let mut builder = Client::builder()
            .user_agent(concat!("hermesd/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
            .redirect(redirect::Policy::custom(within_origin))
            .referer(false)
            .tls_danger_accept_invalid_certs(!self.verify)
            .no_proxy();
        for (setting, scheme) in [(&self.http_proxy, "http"), (&self.https_proxy, "https")] {
            let Some((name, text)) = setting else { continue };
            let proxy = proxy_url(text).ok_or(NetworkError::Proxy(name))?;
            let exempt = self.no_proxy.clone();
            builder = builder.proxy(Proxy::custom(move |url| {
                let is_exempt = exempt.covers(url.host_str()?, url.port_or_known_default()?);
                (url.scheme() == scheme && !is_exempt).then(|| proxy.clone())
            }));
        }
        Ok(builder)
    }

    fn certificates(&self) -> Result<Vec<Certificate>, NetworkError> {
        let Some(path) = &self.ca_file else { return Ok(Vec::new()) };
        let unusable = |reason: String| NetworkError::Certificates { path: path.clone(), reason };
        let pem = std::fs::read(path).map_err(|error| unusable(error.to_string()))?;
        let found = Certificate::from_pem_bundle(&pem).ok().filter(|found| !found.is_empty());
        found.ok_or_else(|| unusable("it holds no PEM certificate".into()))
    }
}

/// A proxy variable's value as an HTTP or HTTPS URL. Its scheme may be left out.
fn proxy_url(text: &str) -> Option<Url> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{text}")).ok();
    url.filter(|url| matches!(url.scheme(), "http" | "https"))
}

fn within_origin(attempt: redirect::Attempt<'_>) -> redirect::Action {
    let earlier = attempt.previous();
    let same = earlier.first().is_some_and(|first| first.origin() == attempt.url().origin());
    if same && earlier.len() <= MAX_REDIRECTS { attempt.follow() } else { attempt.stop() }
}

/// A path from a setting: `~/` is the user's home, and a relative path starts at the Hermes home.
pub(crate) fn expand_home(snapshot: &Snapshot, path: &str) -> PathBuf {
    match path.strip_prefix("~/").zip(snapshot.var("HOME")) {
        Some((rest, home)) => PathBuf::from(home).join(rest),
        None => snapshot.home().join(path),
    }
}

/// The deepest cause, which is the one that says what went wrong. The URL may hold a secret.
pub fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |e| e.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}
