//! A session's pair of containers, from their start to their removal.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_egress::{Endpoint, Proxy};
use hermes_secret::Secret;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use super::engine::{Engine, NAME};
use super::network::{ContainerNetwork, Rendezvous};
use super::shares::Shares;
use super::spec::{self, ContainerSpec};
use crate::Error;
use crate::backend::{Access, Launch, Sandbox, SessionInfo, Starting};
use crate::forbidden::watched;
use crate::remote::{CONTAINER_HOME, FileSync, Machine, PathFrom, Setup, login_variables};

/// For a container with no proxy and no network. Nothing listens there.
const NO_PROXY_URL: &str = "http://127.0.0.1:1";

pub(super) struct Container {
    spec: ContainerSpec,
    commands: Machine,
    writer: Machine,
    files: FileSync,
    names: ContainerPair,
    shares: Arc<Shares>,
    network: Option<ContainerNetwork>,
}

/// Removes the containers when dropped: one that never started would not remove itself.
struct ContainerPair {
    engine: Engine,
    commands: String,
    writer: String,
}

impl Drop for ContainerPair {
    fn drop(&mut self) {
        let (engine, names) = (self.engine.clone(), [self.commands.clone(), self.writer.clone()]);
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                for name in names {
                    engine.remove(&name).await;
                }
            });
        }
    }
}

impl Container {
    pub async fn start(
        engine: Engine,
        spec: ContainerSpec,
        labels: Value,
        disk: Option<u64>,
        shares: Shares,
        rendezvous: Option<Rendezvous>,
    ) -> Result<(Self, Vec<String>), Error> {
        let prepared = spec.clone();
        let mount_points = spawn_blocking(move || {
            let is_file = |(place, source): &(PathBuf, PathBuf)| (place.clone(), source.is_file());
            prepared
                .make_directories()
                .map(|()| prepared.covered.iter().map(is_file).collect::<Vec<_>>())
        });
        let mount_points = mount_points.await??;
        let image_user =
            engine.image_user(spec.container["Image"].as_str().unwrap_or_default()).await?;
        let user = spec.container["User"].as_str().unwrap_or(&image_user);
        let is_root = matches!(user.split(':').next(), Some("" | "0" | "root"));
        let name = format!("hermesd-{:012x}", fastrand::u64(..1 << 48));
        let names = ContainerPair {
            engine: engine.clone(),
            writer: format!("{name}-files"),
            commands: name,
        };

        let (lifeline, _) = engine.run(&names.writer, writer(&spec, &labels)).await?;
        if !is_root {
            engine.open_to_all(&names.writer, "/root").await?;
        }
        let setup =
            |start_directory| Setup { backend: NAME, start_directory, scratch_directory: "" };
        let writer =
            Machine::connect(setup(CONTAINER_HOME), lifeline, engine.transport(&names.writer))
                .await?;
        // The engine cannot make a mount point in a read-only volume.
        for (place, is_file) in mount_points {
            let script =
                if is_file { r#"mkdir -p -- "${1%/*}" && : >"$1""# } else { r#"mkdir -p -- "$1""# };
            writer
                .run(&["bash", "-c", script, "bash", &format!("./{}", place.display())], b"")
                .await?;
        }

        let mut walled = spec.clone();
        let proxy_mounts = rendezvous.iter().flat_map(Rendezvous::mounts);
        shares.mounts.values().cloned().chain(proxy_mounts).for_each(|mount| walled.mount(mount));
        let mut body = walled.container;
        body["Labels"] = labels;
        if !spec.is_mounted(CONTAINER_HOME) {
            body["HostConfig"]["VolumesFrom"] = json!([format!("{}:ro", names.writer)]);
        }
        if !engine.limits_cpu {
            body["HostConfig"]["NanoCpus"] = 0.into();
        }
        if let Some(megabytes) = disk {
            body["HostConfig"]["StorageOpt"] = json!({"size": format!("{megabytes}m")});
        }
        let (lifeline, warnings) = engine.run(&names.commands, body).await?;
        if !is_root && !spec.is_mounted("/root") {
            engine.open_to_all(&names.commands, "/root").await?;
        }
        // Before the login shell, which may be a command's work.
        let network = match rendezvous {
            Some(rendezvous) => Some(rendezvous.meet(&engine, &names.commands).await?),
            None => None,
        };
        let mut commands = Machine::connect(
            setup(spec.start_directory),
            lifeline,
            engine.transport(&names.commands),
        )
        .await?;
        commands.environment = login_variables(&commands, PathFrom::Image).await;
        commands.environment.insert("HERMES_HOME".to_owned(), CONTAINER_HOME.to_owned());
        let files = FileSync::new(
            CONTAINER_HOME,
            spec.covered.iter().map(|(place, _)| place.clone()).collect(),
        );
        Ok((
            Self { spec, commands, writer, files, names, shares: Arc::new(shares), network },
            warnings,
        ))
    }
}

/// The container that writes the session's files, as the user that will read them.
fn writer(spec: &ContainerSpec, labels: &Value) -> Value {
    let mut body = spec::hardened(&spec.container["Image"], &spec.container["User"]);
    body["Labels"] = labels.clone();
    body["HostConfig"]["NetworkMode"] = "none".into();
    // Lets any user reach the volume, whatever the image's /root allows.
    body["HostConfig"]["Tmpfs"] = json!({"/root": "mode=1777"});
    let in_memory = json!({"Name": "local", "Options": {"type": "tmpfs", "device": "tmpfs", "o": "mode=1777,nosuid,nodev"}});
    let options = json!({"NoCopy": true, "Labels": labels, "DriverConfig": in_memory});
    body["HostConfig"]["Mounts"] =
        json!([{"Type": "volume", "Target": CONTAINER_HOME, "VolumeOptions": options}]);
    body
}

#[async_trait]
impl Sandbox for Container {
    fn is_current(&self, snapshot: &Snapshot, session_info: &SessionInfo) -> bool {
        self.commands.is_connected()
            && self.writer.is_connected()
            && self.network.as_ref().is_none_or(ContainerNetwork::is_alive)
            && ContainerSpec::new(snapshot, session_info).is_ok_and(|mut spec| {
                // Children share the container, and only some may have a bound secret.
                spec.has_proxy |= self.spec.has_proxy && !super::walls::is_offline(snapshot);
                spec == self.spec
            })
    }

    async fn walls_hold(&self) -> bool {
        let shares = self.shares.clone();
        shares.is_empty() || spawn_blocking(move || shares.hold()).await.unwrap_or(false)
    }

    async fn connect(&self, access: &Access, proxy: &Arc<Proxy>) -> Result<Endpoint, Error> {
        let url = match &self.network {
            Some(network) => network.connect(proxy).await.map_err(Error::Proxy)?,
            None => Secret::new(NO_PROXY_URL),
        };
        Ok(Endpoint { url, ca_bundle: self.files.ca_bundle(access) })
    }

    async fn sync(&self, access: &Access) -> Result<(), Error> {
        self.files.sync(&self.writer, access).await
    }

    fn locate(&self, _: &Snapshot, name: &Path) -> Option<PathBuf> {
        self.files.locate(name)
    }

    async fn start(&self, access: &Access, launch: Launch) -> Result<Starting, Error> {
        let starting = self.commands.start(access, launch).await?;
        let forbidden = self.shares.forbidden.clone();
        Ok(Box::pin(async move {
            let mut started = starting.await?;
            started.tree = watched(started.tree, forbidden);
            Ok(started)
        }))
    }

    async fn release(&self) {
        // The volume goes with the last container that has it, so the order matters.
        self.names.engine.remove(&self.names.commands).await;
        self.names.engine.remove(&self.names.writer).await;
    }
}
