//! The Kubernetes backend: a pod for each session.
//!
//! The pod's first process is the keeper, and its stdin is the daemon's connection, so the pod
//! ends when that closes. A [`lease`] has the cluster delete it when the daemon cannot.

mod api;
mod client;
mod kind;
mod lease;
mod network;
mod pod;
mod shells;
mod spec;
mod status;
mod stream;
mod template;
mod volume;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use parking_lot::Mutex;
use tokio::time::Instant;

use self::api::Kind;
use self::client::Clients;
pub(crate) use self::kind::KIND;
use self::kind::NAME;
use self::pod::Pod;
use self::spec::PodSpec;
use crate::backend::{Backend, Health, Isolation, Sandbox, SessionInfo};
use crate::{Error, FileWall, Wall, Walls};

/// Monitors may ask for health often, and each trial is work for the API server.
const TRIAL_LASTS: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Kubernetes {
    clients: Clients,
    trial: tokio::sync::Mutex<Option<Trial>>,
    /// Why the last pod with these settings did not start.
    failure: Mutex<Option<(PodSpec, String)>>,
}

/// The cluster's answer to a dry run.
struct Trial {
    spec: PodSpec,
    at: Instant,
    problem: Option<String>,
}

impl Kubernetes {
    async fn problem(&self, snapshot: &Snapshot) -> Option<String> {
        let spec = match PodSpec::new(snapshot) {
            Ok(spec) => spec,
            Err(error) => return Some(error.to_string()),
        };
        let mut trial = self.trial.lock().await;
        let trial = match &mut *trial {
            Some(trial) if trial.spec == spec && trial.at.elapsed() < TRIAL_LASTS => trial,
            stale => {
                let problem = self.dry_run(&spec).await.err().map(|error| error.to_string());
                stale.insert(Trial { spec, at: Instant::now(), problem })
            }
        };
        let failure = self.failure.lock().clone().filter(|(spec, _)| *spec == trial.spec);
        trial.problem.clone().or(failure.map(|(_, reason)| reason))
    }

    /// Has the cluster judge what a session would create: rights, admission and every field.
    async fn dry_run(&self, spec: &PodSpec) -> Result<(), Error> {
        let api = self.clients.api(&spec.cluster).await?;
        let pod = spec.pod(&pod::new_name(), "");
        api.dry_run(Kind::Pod, &pod).await?;
        api.dry_run(Kind::Job, &lease::job(&pod)).await?;
        if let Some(claim) = spec.claim(&pod::new_name()) {
            api.dry_run(Kind::Claim, &claim).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Backend for Kubernetes {
    async fn open(
        &self,
        snapshot: &Arc<Snapshot>,
        session_info: &SessionInfo,
    ) -> Result<Arc<dyn Sandbox>, Error> {
        let spec = PodSpec::new(snapshot)?;
        let limit = Duration::from_secs(snapshot.get(&terminal::KUBERNETES_START_TIMEOUT).into());
        let api = self.clients.api(&spec.cluster).await?;
        let pod = Pod::start(api, spec.clone(), &session_info.session_id, limit).await;
        *self.failure.lock() = pod.as_ref().err().map(|error| (spec, error.to_string()));
        if pod.is_err() {
            // Its credentials may have expired.
            self.clients.discard().await;
        }
        Ok(Arc::new(pod?))
    }

    async fn health(&self, snapshot: &Snapshot) -> Health {
        let detail = self.problem(snapshot).await.unwrap_or_default();
        Health { backend: NAME.to_owned(), ok: detail.is_empty(), confinement: "pod", detail }
    }

    async fn can_raise(
        &self,
        snapshot: &Snapshot,
        walls: &Walls,
        wall: Wall,
    ) -> Result<(), String> {
        let lists_paths =
            |files: &FileWall| !(files.readable.is_empty() && files.writable.is_empty());
        match wall {
            Wall::Network | Wall::Secrets => network::proxy_address(snapshot).map(drop),
            Wall::Files if walls.files.as_ref().is_some_and(lists_paths) => Err(
                "a pod cannot have terminal.readable_paths or terminal.writable_paths; mount \
                 volumes with terminal.kubernetes_pod_template instead".into(),
            ),
            Wall::Resources if walls.limits.processes.is_some() => Err(
                "only the kubelet's podPidsLimit bounds a pod's processes; unset terminal.max_processes".into(),
            ),
            Wall::Files | Wall::Resources => Ok(()),
        }
    }

    async fn isolation(&self, snapshot: &Snapshot) -> Isolation {
        match template::may_share(&snapshot.get(&terminal::KUBERNETES_POD_TEMPLATE)) {
            true => Isolation::Confined,
            false => Isolation::Isolated,
        }
    }

    async fn forget(&self, snapshot: &Snapshot, session_id: &str) {
        let remove = async {
            let spec = PodSpec::new(snapshot)?;
            if spec.has_volume() {
                let api = self.clients.api(&spec.cluster).await?;
                volume::remove(&api, &spec, session_id).await?;
            }
            Ok::<_, Error>(())
        };
        if let Err(error) = remove.await {
            tracing::warn!("a deleted session's volume may remain: {error}");
        }
    }
}
