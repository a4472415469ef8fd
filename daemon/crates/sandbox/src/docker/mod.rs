//! The Docker backend.
//!
//! A session has two containers. Commands run in one. The other holds a volume in memory, writes
//! skills and granted files into it, and shares it read-only with the first. So files can come and
//! go while the container runs, on a remote engine too, and no command can change them.

mod container;
mod engine;
mod exposure;
mod helper;
mod network;
mod options;
mod shares;
mod spec;
mod walls;

use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use hermes_config::keys::walls::NetworkMode;
use hermes_egress::Site;
use hermes_secret::is_secret_variable;
use parking_lot::Mutex;
use serde_json::json;
use tokio::task::spawn_blocking;

use self::container::Container;
use self::engine::{Engine, NAME};
use self::helper::Helper;
use self::network::Rendezvous;
use self::shares::Shares;
use self::spec::ContainerSpec;
use crate::backend::{Backend, Health, Isolation, Sandbox, SessionInfo};
use crate::grants::is_infrastructure_value;
use crate::kind::{BackendKind, Environment, FileSystem};
use crate::remote::{CONTAINER_HOME, asks_for_disk_limit, home_id};
use crate::{Declared, Error, Wall, Walls};

const HOME_LABEL: &str = "hermesd.home";

pub(crate) static KIND: BackendKind = BackendKind {
    name: NAME,
    copied_home: Some(CONTAINER_HOME),
    home_is_workspace: false,
    site: Site::Container,
    own_machine: false,
    own_files: true,
    is_counted: true,
    checks_limits: true,
    gets_grants: true,
    forwarded_variables: |snapshot| snapshot.get(&terminal::DOCKER_FORWARD_ENV),
    environment: |snapshot, _| fixed_environment(snapshot),
    keeps_files: |snapshot, may_move| {
        !may_move
            && (snapshot.get(&terminal::CONTAINER_PERSISTENT)
                || snapshot.get(&terminal::DOCKER_MOUNT_CWD_TO_WORKSPACE))
    },
    file_system: |snapshot| {
        if snapshot.get(&terminal::DOCKER_MOUNT_CWD_TO_WORKSPACE) {
            FileSystem::HostDirectory
        } else if snapshot.get(&terminal::CONTAINER_PERSISTENT) {
            FileSystem::SessionKey
        } else {
            FileSystem::Sandbox
        }
    },
};

/// `terminal.docker_env`, without hermesd's own keys. A tenant gets no secret from it.
fn fixed_environment(snapshot: &Snapshot) -> Environment {
    let mut fixed = snapshot.get(&terminal::DOCKER_ENV);
    fixed.retain(|_, value| !is_infrastructure_value(snapshot, value));
    if snapshot.tenant().is_some() {
        fixed.retain(|name, value| {
            !(is_secret_variable(name, value) || snapshot.masker().knows(value))
        });
    }
    fixed
}

/// Tells this daemon's containers from those that an earlier one left.
static INSTANCE: LazyLock<String> = LazyLock::new(|| format!("{:016x}", fastrand::u64(..)));

#[derive(Default)]
pub(crate) struct Docker {
    engine: tokio::sync::Mutex<Option<Engine>>,
    /// What the engine said it could not apply to the latest container.
    warnings: Mutex<Vec<String>>,
    helper: tokio::sync::OnceCell<Arc<Helper>>,
}

impl Docker {
    /// The first connection to an engine also removes what an earlier daemon left there.
    async fn engine(&self, snapshot: &Snapshot, address: &str) -> Result<Engine, Error> {
        let mut known = self.engine.lock().await;
        if let Some(engine) = known.as_ref().filter(|engine| engine.address == address)
            && engine.is_alive().await
        {
            return Ok(engine.clone());
        }
        let engine = Engine::connect(address).await?;
        engine.remove_labelled(&format!("{HOME_LABEL}={}", home_id(snapshot)), &INSTANCE).await;
        Ok(known.insert(engine).clone())
    }

    async fn rendezvous(&self, snapshot: &Snapshot) -> Result<Rendezvous, Error> {
        let install = async || {
            let directory = snapshot.home().join("sandboxes/proxy/helper");
            let helper = spawn_blocking(move || Helper::install(directory)).await?;
            helper.map(Arc::new).map_err(Error::Proxy)
        };
        let helper = self.helper.get_or_try_init(install).await?.clone();
        spawn_blocking(move || Rendezvous::new(helper)).await?.map_err(Error::Proxy)
    }

    /// Settings that are in force but have no effect.
    async fn unapplied(&self, snapshot: &Snapshot) -> Result<Vec<String>, Error> {
        let nobody = SessionInfo {
            session_id: Default::default(),
            session_key: None,
            host_directory: "/nonexistent".into(),
            walls: Walls::on(snapshot, &KIND, &Declared::default()),
        };
        let engine = self.engine(snapshot, &ContainerSpec::new(snapshot, &nobody)?.address).await?;
        let mut unapplied = self.warnings.lock().clone();
        if !engine.limits_cpu && snapshot.get(&terminal::CONTAINER_CPU) > 0.0 {
            unapplied
                .push("this engine cannot apply terminal.container_cpu; set it to 0".to_owned());
        }
        if !engine.limits_disk(true) && asks_for_disk_limit(snapshot) {
            unapplied.push(
                "this engine's storage cannot apply terminal.container_disk; unset it".to_owned(),
            );
        }
        let Walls { network, secret_hosts, .. } = nobody.walls;
        let names_hosts = matches!(network, NetworkMode::Allowlist | NetworkMode::Audit)
            || (secret_hosts && network != NetworkMode::None);
        if names_hosts && walls::is_offline(snapshot) {
            unapplied.push(
                "terminal.docker_network is off or --network is none, so commands reach no host, \
                 even a listed one"
                    .to_owned(),
            );
        }
        Ok(unapplied)
    }
}

#[async_trait]
impl Backend for Docker {
    async fn open(
        &self,
        snapshot: &Arc<Snapshot>,
        session_info: &SessionInfo,
    ) -> Result<Arc<dyn Sandbox>, Error> {
        let spec = ContainerSpec::new(snapshot, session_info)?;
        if let Some(directory) = spec.run_directory.clone() {
            let snapshot = snapshot.clone();
            spawn_blocking(move || exposure::check(&snapshot, &directory)).await??;
        }
        let shares = match spec.file_wall.clone() {
            Some(files) => {
                let (snapshot, directory) = (snapshot.clone(), spec.run_directory.clone());
                spawn_blocking(move || Shares::plan(&snapshot, &files, directory.as_deref()))
                    .await??
            }
            None => Shares::default(),
        };
        let rendezvous = match spec.has_proxy {
            true => Some(self.rendezvous(snapshot).await?),
            false => None,
        };
        let engine = self.engine(snapshot, &spec.address).await?;
        let labels = json!({HOME_LABEL: home_id(snapshot), "hermesd.instance": *INSTANCE, "hermesd.profile": snapshot.profile(), "hermesd.session": session_info.session_id});
        let disk = Some(snapshot.get(&terminal::CONTAINER_DISK)).filter(|megabytes| {
            *megabytes > 0 && engine.limits_disk(asks_for_disk_limit(snapshot))
        });
        let (container, warnings) =
            Container::start(engine, spec, labels, disk, shares, rendezvous).await?;
        for warning in &warnings {
            tracing::warn!("the Docker engine says: {warning}");
        }
        *self.warnings.lock() = warnings;
        Ok(Arc::new(container))
    }

    async fn health(&self, snapshot: &Snapshot) -> Health {
        let detail = self
            .unapplied(snapshot)
            .await
            .map_or_else(|error| error.to_string(), |unapplied| unapplied.join("; "));
        Health { backend: NAME.to_owned(), ok: detail.is_empty(), confinement: "container", detail }
    }

    async fn can_raise(
        &self,
        snapshot: &Snapshot,
        walls: &Walls,
        wall: Wall,
    ) -> Result<(), String> {
        walls::can_raise(snapshot, walls, wall)
    }

    async fn isolation(&self, snapshot: &Snapshot) -> Isolation {
        let files = Walls::on(snapshot, &KIND, &Declared::default()).files;
        let shares = files.is_some_and(|files| !files.writable.is_empty())
            || snapshot.get(&terminal::DOCKER_MOUNT_CWD_TO_WORKSPACE)
            || !snapshot.get(&terminal::DOCKER_VOLUMES).is_empty();
        if shares { Isolation::Confined } else { Isolation::Isolated }
    }
}
