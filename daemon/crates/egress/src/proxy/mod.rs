//! The HTTP proxy that is a session's way to the network.
//!
//! `listen` accepts a connection and `front` reads its requests. A `CONNECT` becomes a `tunnel`,
//! which is passed through, or for a bound host decrypted. Plain and decrypted requests go on
//! through `forward`.

mod client;
mod door;
mod forward;
mod front;
mod listen;
mod tunnel;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use hermes_secret::{MIN_MASKED_CHARS, Secret};
use http_body_util::combinators::UnsyncBoxBody;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;

pub use self::listen::{Admission, Inside, Serving, SharedListener};
#[cfg(test)]
pub(crate) use self::tunnel::read_hello;
use crate::secrets::Placeholders;
use crate::tls::CA_VARIABLES;
use crate::{Authority, Binding, Guard, Rules, SessionNetwork};

const MAX_SESSION_CONNECTIONS: usize = 256;

const LOOPBACK: &str = "localhost,127.0.0.1,::1,0.0.0.0";
/// The proxy never goes there. Without a network wall, a command still can by itself.
const METADATA: &str = "169.254.169.254,169.254.170.2,metadata.google.internal";

pub(crate) type Body = UnsyncBoxBody<Bytes, io::Error>;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// How commands find the proxy, as seen from inside their sandbox.
pub struct Endpoint {
    /// It may hold the session's password.
    pub url: Secret,
    pub ca_bundle: Option<PathBuf>,
}

/// One for each session. It listens nowhere until a backend gives it a listener.
pub struct Proxy {
    guard: Mutex<Guard>,
    authority: Arc<Authority>,
    placeholders: Arc<Placeholders>,
    connections: Arc<Semaphore>,
}

impl Proxy {
    pub fn new(rules: Rules, network: Arc<SessionNetwork>, authority: Arc<Authority>) -> Arc<Self> {
        Arc::new(Self {
            guard: Mutex::new(Guard::for_commands(rules, network)),
            authority,
            placeholders: Arc::default(),
            connections: Arc::new(Semaphore::new(MAX_SESSION_CONNECTIONS)),
        })
    }

    /// The rules of the newest command apply to all of the session's processes.
    pub fn follow(&self, rules: Rules) {
        self.guard.lock().rules = Arc::new(rules);
    }

    /// Whether a command may have stored one somewhere.
    pub fn has_placeholders(&self) -> bool {
        !self.placeholders.is_empty()
    }

    /// The file of certificates that commands must trust, if any host is bound.
    pub async fn ca_bundle(&self) -> io::Result<Option<PathBuf>> {
        let policy = self.guard().rules.policy();
        if policy.bindings.is_empty() {
            return Ok(None);
        }
        Ok(Some(self.authority.trust(&policy.snapshot).await?.bundle.clone()))
    }

    /// Points a command's clients at the proxy, and puts placeholders in place of bound values,
    /// under whatever name they stand. `bindings` are those of the settings that `environment`
    /// was built from, which may have changed since.
    pub fn prepare_environment(
        &self,
        endpoint: &Endpoint,
        bindings: &[Binding],
        environment: &mut BTreeMap<String, String>,
    ) -> io::Result<()> {
        for binding in bindings {
            let (value, placeholder) =
                (binding.value.expose(), self.placeholders.of(&binding.name)?);
            if value.len() >= MIN_MASKED_CHARS {
                for other in environment.values_mut().filter(|other| other.contains(value)) {
                    *other = other.replace(value, &placeholder);
                }
            }
            environment.insert(binding.name.clone(), placeholder);
        }
        self.placeholders.learn(bindings);

        let policy = self.guard().rules.policy();
        // Where the machine's loopback may be meant, the proxy decides whose it is.
        let decides = policy.concerns_loopback();
        let direct = [(!decides, LOOPBACK), (!policy.is_walled(), METADATA)];
        let direct: Vec<_> = direct.iter().filter(|it| it.0).map(|it| it.1).collect();
        let (url, direct) = (endpoint.url.expose(), direct.join(","));
        for (name, value) in
            [("http_proxy", url), ("https_proxy", url), ("all_proxy", url), ("no_proxy", &direct)]
        {
            environment.insert(name.to_uppercase(), value.to_owned());
            environment.insert(name.to_owned(), value.to_owned());
        }
        environment.insert("NODE_USE_ENV_PROXY".into(), "1".into());
        if let Some(bundle) = &endpoint.ca_bundle {
            environment
                .extend(CA_VARIABLES.map(|name| (name.into(), bundle.display().to_string())));
        }
        Ok(())
    }

    fn guard(&self) -> Guard {
        self.guard.lock().clone()
    }
}
