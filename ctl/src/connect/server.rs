//! Connecting to a daemon on another machine, through its API listener.

use std::env;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, anyhow, bail};
use hermes_proto::v1::HelloRequest;
use hermes_proto::v1::control_client::ControlClient;
use tonic::codegen::http::{HeaderValue, Uri};
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tonic::{Code, Status};

use super::channel::{Channel, Login};
use super::connection::{Connection, PATIENCE, Place};
use crate::exit::{self, Exit};
use crate::output;

pub const SERVER_VARIABLE: &str = "HERMESD_SERVER";
pub const KEY_VARIABLE: &str = "HERMESD_API_KEY";
const CA_VARIABLE: &str = "HERMESD_CA_FILE";

/// These keep a quiet connection open through routers, and show when the server has gone.
const PING_EVERY: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(45);

pub struct Server {
    /// With no path.
    origin: Uri,
    prefix: String,
    ca_file: Option<PathBuf>,
}

impl Server {
    /// The base URL that OpenAI clients use, which ends in `/v1`, will do too.
    pub fn new(url: &str, profile: Option<&str>, ca_file: Option<PathBuf>) -> anyhow::Result<Self> {
        // It is not repeated, as it may hold a password.
        let unusable = || Exit::USAGE.because("the server's URL must be like https://HOST:8642");
        let uri: Uri = url.trim().parse().map_err(|_| unusable())?;
        let (Some(scheme @ ("http" | "https")), Some(host), None) = (
            uri.scheme_str(),
            uri.authority().filter(|it| !it.as_str().contains('@')),
            uri.query(),
        ) else {
            return Err(unusable());
        };
        let mut prefix = uri.path().trim_end_matches('/').trim_end_matches("/v1").to_owned();
        if let Some(profile) = profile {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
            if prefix.contains("/p/") || !profile.chars().all(is_plain) {
                return Err(
                    Exit::USAGE.because("name one profile: with -p NAME, or as /p/NAME in the URL")
                );
            }
            prefix += &format!("/p/{profile}");
        }
        if ca_file.is_some() && scheme == "http" {
            return Err(Exit::USAGE.because("--ca-file needs an https:// URL"));
        }
        let from_variable = || env::var_os(CA_VARIABLE).filter(|path| !path.is_empty());
        let ca_file = ca_file.or_else(|| from_variable().map(PathBuf::from));
        Ok(Self { origin: format!("{scheme}://{host}").parse()?, prefix, ca_file })
    }

    pub fn url(&self) -> String {
        format!("{}{}", self.origin.to_string().trim_end_matches('/'), self.prefix)
    }

    pub async fn connect(&self) -> anyhow::Result<Connection> {
        let login = Login { authorization: authorization()?, prefix: self.prefix.clone() };
        let endpoint = self.endpoint()?;
        let greet = async {
            let channel = Channel::new(
                endpoint.connect().await.map_err(|it| self.explain(it.into()))?,
                Some(login),
            );
            let hello = ControlClient::new(channel.clone()).hello(HelloRequest {}).await;
            let daemon = hello.map_err(|status| self.explain_refusal(status))?.into_inner();
            anyhow::Ok(Connection { channel, daemon, place: Place::Server(self.url()) })
        };
        let late = |_| Err(anyhow!("it did not answer within {} s", PATIENCE.as_secs()));
        let greeted = tokio::time::timeout(PATIENCE, greet).await.unwrap_or_else(late);
        greeted
            .map_err(|why| Exit::UNREACHABLE.because(format!("cannot use {}: {why}", self.url())))
    }

    fn is_tls(&self) -> bool {
        self.origin.scheme_str() == Some("https")
    }

    fn endpoint(&self) -> anyhow::Result<Endpoint> {
        let endpoint = Endpoint::from(self.origin.clone())
            .http2_keep_alive_interval(PING_EVERY)
            .keep_alive_timeout(PING_TIMEOUT)
            .keep_alive_while_idle(true);
        let host = self.origin.host().unwrap_or_default().trim_matches(['[', ']']);
        if !self.is_tls() {
            if host != "localhost" && !host.parse().is_ok_and(|it: IpAddr| it.is_loopback()) {
                output::warning(
                    "the server's URL is not https://, so your key travels in the clear",
                );
            }
            return Ok(endpoint);
        }
        let tls = ClientTlsConfig::new().domain_name(host);
        let tls = match &self.ca_file {
            Some(path) => tls.ca_certificate(authority(path).map_err(|why| {
                Exit::USAGE.because(format!("cannot trust {}: {why}", path.display()))
            })?),
            None => tls.with_native_roots(),
        };
        endpoint.tls_config(tls).context("cannot set up TLS; name the server's CA with --ca-file")
    }

    fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        let cause = error.root_cause().to_string();
        let advice = if cause.contains("CaUsedAsEndEntity") {
            "the server's certificate must be made with basicConstraints=CA:FALSE"
        } else if cause.contains("certificate") {
            "check the host's name and the certificate's dates, and name a private CA with --ca-file"
        } else if self.is_tls() {
            "check the URL, and that the server has gateway.api_server.tls"
        } else {
            "check the URL, which must start with https:// if the server has a certificate"
        };
        anyhow!("{cause}; {advice}. A proxy in between must pass HTTP/2")
    }

    fn explain_refusal(&self, status: Status) -> anyhow::Error {
        match status.code() {
            _ if exit::is_connection_lost(&status) => self.explain(status.into()),
            Code::Unauthenticated => anyhow!("it refused {KEY_VARIABLE}. {}", status.message()),
            Code::Unimplemented => anyhow!("no hermesd serves that path or profile there"),
            _ => anyhow!("{}", status.message()),
        }
    }
}

fn authorization() -> anyhow::Result<HeaderValue> {
    let key = env::var(KEY_VARIABLE).unwrap_or_default();
    let value = HeaderValue::try_from(format!("Bearer {}", key.trim())).ok();
    let mut value = value.filter(|_| !key.trim().is_empty()).ok_or_else(|| {
        Exit::USAGE
            .because(format!("a server needs a key or a token, on one line, in {KEY_VARIABLE}"))
    })?;
    value.set_sensitive(true);
    Ok(value)
}

fn authority(path: &Path) -> anyhow::Result<Certificate> {
    let text = std::fs::read_to_string(path)?;
    if !text.contains("-----BEGIN CERTIFICATE-----") {
        bail!("it holds no certificate in PEM form");
    }
    Ok(Certificate::from_pem(text.trim_start_matches('\u{feff}')))
}
