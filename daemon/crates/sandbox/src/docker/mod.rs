//! The Docker backend.
//!
//! A session has two containers. Commands run in one. The other holds a volume in memory, writes
//! skills and granted files into it, and shares it read-only with the first. So files can come and
//! go while the container runs, on a remote engine too, and no command can change them.

mod engine;
mod exposure;
mod options;
mod spec;

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;

use self::engine::Engine;
use self::spec::ContainerSpec;
use crate::Error;
use crate::backend::{Access, Backend, Health, Isolation, Launch, Sandbox, SessionInfo, Starting};
use crate::remote::{
    CONTAINER_HOME, FileSync, Machine, PathFrom, Setup, asks_for_disk_limit, home_id,
    login_variables,
};

const NAME: &str = "docker";
const HOME_LABEL: &str = "hermesd.home";

/// Tells this daemon's containers from those that an earlier one left.
static INSTANCE: LazyLock<String> = LazyLock::new(|| format!("{:016x}", fastrand::u64(..)));

#[derive(Default)]
pub(crate) struct Docker {
    engine: tokio::sync::Mutex<Option<Engine>>,
    /// What the engine said it could not apply to the latest container.
    warnings: Mutex<Vec<String>>,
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

    /// Settings that are in force but have no effect.
    async fn unapplied(&self, snapshot: &Snapshot) -> Result<Vec<String>, Error> {
        let nobody = SessionInfo {
            session_id: Default::default(),
            session_key: None,
            host_directory: "/nonexistent".into(),
            walls: crate::Walls::of(snapshot, &Default::default()),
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
        let engine = self.engine(snapshot, &spec.address).await?;
        let labels = json!({HOME_LABEL: home_id(snapshot), "hermesd.instance": *INSTANCE, "hermesd.profile": snapshot.profile(), "hermesd.session": session_info.session_id});
        let disk = Some(snapshot.get(&terminal::CONTAINER_DISK)).filter(|megabytes| {
            *megabytes > 0 && engine.limits_disk(asks_for_disk_limit(snapshot))
        });
        let (container, warnings) = Container::start(engine, spec, labels, disk).await?;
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

    async fn isolation(&self, snapshot: &Snapshot) -> Isolation {
        let shares = snapshot.get(&terminal::DOCKER_MOUNT_CWD_TO_WORKSPACE)
            || !snapshot.get(&terminal::DOCKER_VOLUMES).is_empty();
        if shares { Isolation::Confined } else { Isolation::Isolated }
    }
}

struct Container {
    spec: ContainerSpec,
    commands: Machine,
    writer: Machine,
    files: FileSync,
    names: ContainerPair,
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
    async fn start(
        engine: Engine,
        spec: ContainerSpec,
        labels: Value,
        disk: Option<u64>,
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

        let mut body = spec.container.clone();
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
        Ok((Self { spec, commands, writer, files, names }, warnings))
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
            && ContainerSpec::new(snapshot, session_info).is_ok_and(|spec| spec == self.spec)
    }

    async fn sync(&self, access: &Access) -> Result<(), Error> {
        self.files.sync(&self.writer, access).await
    }

    fn locate(&self, _: &Snapshot, name: &Path) -> Option<PathBuf> {
        self.files.locate(name)
    }

    async fn start(&self, access: &Access, launch: Launch) -> Result<Starting, Error> {
        self.commands.start(access, launch).await
    }

    async fn release(&self) {
        // The volume goes with the last container that has it, so the order matters.
        self.names.engine.remove(&self.names.commands).await;
        self.names.engine.remove(&self.names.writer).await;
    }
}
