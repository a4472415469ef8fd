//! One session's pod, from its creation to its release.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_egress::{Endpoint, Proxy};
use tokio::time::{Instant, sleep, timeout_at};

use super::api::{Api, Kind, Object};
use super::kind::{NAME, POD_HOME};
use super::lease::Lease;
use super::network::PodNetwork;
use super::shells::Shells;
use super::spec::{PodSpec, WORKSPACE};
use super::{status, volume};
use crate::Error;
use crate::backend::{Access, Launch, Sandbox, SessionInfo, Starting};
use crate::remote::{FileSync, Machine, PathFrom, Setup, login_variables, unavailable};

pub(super) fn new_name() -> String {
    format!("hermesd-{:012x}", fastrand::u64(..1 << 48))
}

pub(super) struct Pod {
    spec: PodSpec,
    machine: Machine,
    files: FileSync,
    lease: Lease,
    network: PodNetwork,
}

impl Pod {
    pub async fn start(
        api: Api,
        spec: PodSpec,
        session_id: &str,
        limit: Duration,
    ) -> Result<Self, Error> {
        let (name, started) = (new_name(), Instant::now());
        let late = |why: &str| {
            let reason = format!(
                "the pod {name} did not start within {} s (terminal.kubernetes_start_timeout): {why}",
                limit.as_secs()
            );
            unavailable(NAME, reason)
        };
        let prepare = async {
            remove_earlier(&api, &spec, session_id).await?;
            volume::provide(&api, &spec, session_id).await
        };
        timeout_at(started + limit, prepare)
            .await
            .map_err(|_| late("the session's earlier pod or volume is still being deleted"))??;
        let lease = Lease::create(&api, &name, spec.pod(&name, session_id)).await?;
        match timeout_at(started + limit, status::running(&api, &name)).await {
            Ok(outcome) => outcome?,
            Err(_) => return Err(late(&status::cause_of_delay(&api, &name).await)),
        }
        tracing::info!(pod = name, waited_ms = started.elapsed().as_millis(), "a pod has started");

        let shells = Box::new(Shells::new(api.clone(), name.clone()));
        let setup =
            Setup { backend: NAME, start_directory: WORKSPACE, scratch_directory: POD_HOME };
        let mut machine = Machine::connect(setup, api.attach(&name).await?, shells).await?;
        machine.environment = login_variables(&machine, PathFrom::Image).await;
        machine.environment.insert("HERMES_HOME".to_owned(), POD_HOME.to_owned());
        Ok(Self {
            spec,
            machine,
            files: FileSync::new(POD_HOME, Vec::new()),
            lease,
            network: PodNetwork::default(),
        })
    }
}

/// Deletes the pods that this daemon or another made for the session. If they hold its volume,
/// waits until they are gone.
async fn remove_earlier(api: &Api, spec: &PodSpec, session_id: &str) -> Result<(), Error> {
    loop {
        let earlier: Vec<Object> = api.list(Kind::Pod, &spec.selector(session_id)).await?;
        for pod in earlier.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()) {
            api.delete(Kind::Pod, &pod.metadata.name).await?;
        }
        if earlier.is_empty() || !spec.has_volume() {
            return Ok(());
        }
        sleep(status::POLL).await;
    }
}

#[async_trait]
impl Sandbox for Pod {
    fn is_current(&self, snapshot: &Snapshot, _: &SessionInfo) -> bool {
        self.machine.is_connected() && PodSpec::new(snapshot).is_ok_and(|spec| spec == self.spec)
    }

    async fn connect(&self, access: &Access, proxy: &Arc<Proxy>) -> Result<Endpoint, Error> {
        let url = self.network.connect(&self.machine, access, proxy).await?;
        Ok(Endpoint { url, ca_bundle: self.files.ca_bundle(access) })
    }

    async fn sync(&self, access: &Access) -> Result<(), Error> {
        self.files.sync(&self.machine, access).await
    }

    fn locate(&self, _: &Snapshot, name: &Path) -> Option<PathBuf> {
        self.files.locate(name)
    }

    async fn start(&self, access: &Access, launch: Launch) -> Result<Starting, Error> {
        self.machine.start(access, launch).await
    }

    async fn release(&self) {
        tokio::join!(self.machine.close(), self.lease.end());
    }
}
