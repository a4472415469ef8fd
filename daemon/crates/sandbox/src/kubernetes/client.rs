//! Finds the cluster and its credentials as kubectl does, but from the live environment.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::{Body, ConfigExt};
use kube::config::{ExecInteractiveMode, KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};
use tokio::runtime::Handle;
use tokio::task::spawn_blocking;
use tower::{BoxError, ServiceBuilder};

use super::api::{Api, describe};
use super::kind::NAME;
use crate::remote::unavailable;
use crate::{Error, paths};

/// A credential plugin may ask a cloud service for its token.
const CREDENTIALS_LIMIT: Duration = Duration::from_secs(30);

/// Where the settings say that pods go.
#[derive(Clone, PartialEq)]
pub(super) struct Cluster {
    kubeconfigs: Vec<PathBuf>,
    /// Whether the user named a file or a context, so that no other cluster will do.
    is_named: bool,
    context: Option<String>,
    namespace: Option<String>,
}

impl Cluster {
    pub fn new(snapshot: &Snapshot, namespace: Option<String>) -> Self {
        let named = snapshot.var("KUBECONFIG").filter(|list| !list.is_empty());
        let list = named.unwrap_or("~/.kube/config").split(':').filter(|path| !path.is_empty());
        let context = snapshot.get(&terminal::KUBERNETES_CONTEXT);
        Self {
            kubeconfigs: list.map(|path| paths::resolve(snapshot, snapshot.home(), path)).collect(),
            is_named: named.is_some() || context.is_some(),
            context,
            namespace,
        }
    }

    /// When each file was last written. It blocks.
    fn stamps(&self) -> Vec<Option<SystemTime>> {
        self.kubeconfigs.iter().map(|path| path.metadata().ok()?.modified().ok()).collect()
    }

    /// It blocks.
    fn config(&self) -> Result<Config, String> {
        let existing: Vec<_> = self.kubeconfigs.iter().filter(|path| path.exists()).collect();
        if existing.is_empty() {
            let own = if self.is_named { None } else { Config::incluster().ok() };
            return own.ok_or_else(|| {
                format!(
                    "there is no kubeconfig at {:?}; set KUBECONFIG to one, \
                     or run hermesd in a pod that has a service account's token",
                    self.kubeconfigs
                )
            });
        }
        let mut merged = Kubeconfig::default();
        for path in existing {
            merged = Kubeconfig::read_from(path).and_then(|next| merged.merge(next)).map_err(
                |error| match error {
                    // The parser's message quotes the file, which holds credentials.
                    KubeconfigError::Parse(_) => {
                        format!("{path:?} is not a kubeconfig; `kubectl config view` says why")
                    }
                    other => other.to_string(),
                },
            )?;
        }
        let clusters = merged.clusters.iter().filter_map(|named| named.cluster.as_ref());
        let proxied = clusters.filter(|cluster| cluster.proxy_url.is_some());
        let proxied: Vec<http::Uri> =
            proxied.filter_map(|cluster| cluster.server.as_ref()?.parse().ok()).collect();
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let mut config = Handle::current()
            .block_on(Config::from_custom_kubeconfig(merged, &options))
            .map_err(|error| format!("the kubeconfig cannot be used: {error}"))?;
        if proxied.contains(&config.cluster_url) {
            return Err("a kubeconfig's proxy-url is not supported; use a tunnel".to_owned());
        }
        if let Some(plugin) = &mut config.auth_info.exec {
            plugin.interactive_mode = Some(ExecInteractiveMode::Never);
        }
        Ok(config)
    }

    /// It blocks, and may run a credential plugin.
    fn connect(&self) -> Result<Api, String> {
        let config = self.config()?;
        let namespace = self.namespace.as_ref().unwrap_or(&config.default_namespace);
        let client = client(&config).map_err(|error| describe(&error))?;
        Ok(Api::new(client, namespace.trim()))
    }
}

/// kube's own client leaves Nagle's algorithm on, which holds up a command's small messages.
fn client(config: &Config) -> Result<Client, kube::Error> {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    let http = hyper_util::client::legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, Body>(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(http);
    Ok(Client::new(service, &config.default_namespace))
}

/// Keeps the latest client for as long as the settings and the kubeconfig stay as they are.
#[derive(Default)]
pub(super) struct Clients(tokio::sync::Mutex<Option<Connected>>);

struct Connected {
    cluster: Cluster,
    stamps: Vec<Option<SystemTime>>,
    api: Api,
}

impl Clients {
    pub async fn api(&self, cluster: &Cluster) -> Result<Api, Error> {
        let mut latest = self.0.lock().await;
        let cluster = cluster.clone();
        let (stamps, cluster) = spawn_blocking(move || (cluster.stamps(), cluster)).await?;
        if let Some(known) = &*latest
            && (&known.cluster, &known.stamps) == (&cluster, &stamps)
        {
            return Ok(known.api.clone());
        }
        let connecting = spawn_blocking(move || cluster.connect().map(|api| (api, cluster)));
        let (api, cluster) = tokio::time::timeout(CREDENTIALS_LIMIT, connecting)
            .await
            .map_err(|_| unavailable(NAME, "the kubeconfig's credential plugin did not answer"))??
            .map_err(|reason| unavailable(NAME, reason))?;
        Ok(latest.insert(Connected { cluster, stamps, api }).api.clone())
    }

    pub async fn discard(&self) {
        self.0.lock().await.take();
    }
}
