//! The container that the settings call for.

use std::fs;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use nix::unistd::{getegid, geteuid};
use serde_json::{Value, json};

use super::engine::{self, NAME};
use super::{options, walls};
use crate::backend::SessionInfo;
use crate::remote::{CONTAINER_HOME, short_hash, unavailable};
use crate::{Error, FileWall, paths};

pub(super) const WORKSPACE: &str = "/workspace";

/// A container is replaced when its spec changes.
#[derive(Clone, PartialEq)]
pub(super) struct ContainerSpec {
    pub address: String,
    /// The body of the engine's create call.
    pub container: Value,
    pub start_directory: &'static str,
    /// The run's directory on this machine, if it is mounted.
    pub run_directory: Option<PathBuf>,
    /// Host directories to make first.
    persistent: Vec<PathBuf>,
    /// What the user mounts inside the Hermes home: the path there, and the source.
    pub covered: Vec<(PathBuf, PathBuf)>,
    pub file_wall: Option<FileWall>,
    pub has_proxy: bool,
}

pub(super) fn bind(source: &Path, target: &Path, read_only: bool) -> Value {
    let [source, target] = [source, target].map(Path::to_string_lossy);
    json!({"Type": "bind", "Source": source, "Target": target, "ReadOnly": read_only})
}

/// What both of a session's containers have: no privileges, and a life tied to their stdin.
pub(super) fn hardened(image: &Value, user: &Value) -> Value {
    json!({
        "Image": image, "User": user, "Entrypoint": engine::COMMAND, "Cmd": [], "WorkingDir": "/",
        "OpenStdin": true, "StdinOnce": true, "AttachStdin": true, "AttachStdout": true, "AttachStderr": true,
        "Healthcheck": {"Test": ["NONE"]},
        "HostConfig": {
            "AutoRemove": true, "Init": true, "CapDrop": ["ALL"], "SecurityOpt": ["no-new-privileges"],
            "PidsLimit": 256, "LogConfig": {"Type": "none"},
        },
    })
}

impl ContainerSpec {
    pub fn new(snapshot: &Snapshot, session_info: &SessionInfo) -> Result<Self, Error> {
        let address = engine::address(snapshot)?;
        let as_host_user = snapshot.get(&terminal::DOCKER_RUN_AS_HOST_USER);
        let user = as_host_user.then(|| format!("{}:{}", geteuid(), getegid()));
        let mut spec = Self {
            file_wall: session_info.walls.files.clone(),
            has_proxy: walls::has_proxy(snapshot, &session_info.walls, &address),
            address,
            container: hardened(&snapshot.get(&terminal::DOCKER_IMAGE).into(), &user.into()),
            start_directory: "/root",
            run_directory: None,
            persistent: Vec::new(),
            covered: Vec::new(),
        };
        let capabilities = ["DAC_OVERRIDE", "CHOWN", "FOWNER", "SETUID", "SETGID"];
        let host = &mut spec.container["HostConfig"];
        host["CapAdd"] = capabilities[..if as_host_user { 3 } else { 5 }].into();
        host["NanoCpus"] = ((snapshot.get(&terminal::CONTAINER_CPU) * 1e9) as i64).into();
        host["Memory"] = snapshot.get(&terminal::CONTAINER_MEMORY).saturating_mul(1 << 20).into();
        host["Mounts"] = json!([]);
        host["Tmpfs"] = json!({});
        if as_host_user {
            spec.container["Env"] = json!(["HOME=/root"]);
        }
        spec.add_mounts(snapshot, session_info).map_err(|reason| unavailable(NAME, reason))?;
        options::apply(&snapshot.get(&terminal::DOCKER_EXTRA_ARGS), &mut spec.container)
            .map_err(|reason| unavailable(NAME, reason))?;
        if !snapshot.get(&terminal::DOCKER_NETWORK) {
            spec.container["HostConfig"]["NetworkMode"] = "none".into();
        }
        walls::apply(snapshot, &session_info.walls, &mut spec.container);
        Ok(spec)
    }

    /// The first mount of a place wins, so the user's come first.
    fn add_mounts(
        &mut self,
        snapshot: &Snapshot,
        session_info: &SessionInfo,
    ) -> Result<(), String> {
        let is_owners = !session_info.walls.tenant;
        for volume in snapshot.get(&terminal::DOCKER_VOLUMES).iter().filter(|_| is_owners) {
            self.add_volume(snapshot, volume)?;
        }
        if self.file_wall.is_some() {
            self.start_directory = WORKSPACE;
        }
        if is_owners && snapshot.get(&terminal::DOCKER_MOUNT_CWD_TO_WORKSPACE) {
            self.start_directory = WORKSPACE;
            let directory = &session_info.host_directory;
            self.run_directory = (!self.is_mounted(WORKSPACE)).then(|| directory.clone());
            self.mount(bind(directory, WORKSPACE.as_ref(), false));
        }
        // With no key, the files would be the owner's.
        if snapshot.get(&terminal::CONTAINER_PERSISTENT)
            && (is_owners || session_info.session_key.is_some())
        {
            let base =
                snapshot.get(&terminal::SANDBOX_DIR).filter(|directory| !directory.is_empty());
            let base =
                paths::resolve(snapshot, snapshot.home(), base.as_deref().unwrap_or("sandboxes"));
            let task = session_info
                .session_key
                .as_deref()
                .map_or("default".to_owned(), |key| format!("key-{}", short_hash(key)));
            // Behind the wall, the home is the session's alone.
            let home = self.file_wall.is_none().then_some(("home", "/root"));
            for (name, target) in home.into_iter().chain([("workspace", WORKSPACE)]) {
                let directory = base.join("docker").join(&task).join(name);
                let source = directory.to_string_lossy().into_owned();
                if engine::is_local(&self.address) {
                    self.mount(json!({"Type": "bind", "Source": source, "Target": target}));
                    self.persistent.push(directory);
                } else {
                    self.mount(json!({"Type": "volume", "Source": format!("hermesd-{name}-{}", short_hash(&source)), "Target": target}));
                }
            }
        }
        let scratch = [
            ("/tmp", "exec,size=512m"),
            ("/var/tmp", "noexec,size=256m"),
            ("/run", "noexec,size=64m"),
            (WORKSPACE, "exec,size=10g"),
            ("/root", "exec,size=1g"),
        ];
        for (target, flags) in scratch {
            if !self.is_mounted(target) {
                self.container["HostConfig"]["Tmpfs"][target] =
                    format!("rw,nosuid,mode=1777,{flags}").into();
            }
        }
        Ok(())
    }

    fn add_volume(&mut self, snapshot: &Snapshot, volume: &str) -> Result<(), String> {
        let (source, target, mode) = match volume.split(':').collect::<Vec<_>>()[..] {
            [source, target] if target.starts_with('/') => (source, target, "rw"),
            [source, target, mode @ ("ro" | "rw")] if target.starts_with('/') => {
                (source, target, mode)
            }
            _ => {
                return Err(format!(
                    "{volume:?} in terminal.docker_volumes is not HOST:/CONTAINER[:ro]"
                ));
            }
        };
        let path = paths::resolve(snapshot, &paths::user_home(snapshot), source);
        let target: PathBuf = Path::new(target).components().collect();
        // As a mount and not a "bind" string, a missing source is an error rather than a new directory.
        let (kind, source) = if source.starts_with(['/', '~', '.']) {
            ("bind", path.to_string_lossy())
        } else {
            ("volume", source.into())
        };
        self.mount(json!({"Type": kind, "Source": source, "Target": target.to_string_lossy(), "ReadOnly": mode == "ro"}));
        if let Ok(inside) = target.strip_prefix(CONTAINER_HOME) {
            self.covered.push((inside.to_owned(), path));
        }
        Ok(())
    }

    pub fn is_mounted(&self, target: &str) -> bool {
        self.container["HostConfig"]["Mounts"]
            .as_array()
            .into_iter()
            .flatten()
            .any(|mount| mount["Target"] == target)
    }

    pub fn mount(&mut self, mount: Value) {
        if !self.is_mounted(mount["Target"].as_str().unwrap_or_default())
            && let Some(mounts) = self.container["HostConfig"]["Mounts"].as_array_mut()
        {
            mounts.push(mount);
        }
    }

    /// Blocks. The mount point is made here too, or the engine would make it as root.
    pub fn make_directories(&self) -> Result<(), Error> {
        let mount_point =
            self.persistent.iter().find(|it| it.ends_with("home")).map(|it| it.join(".hermes"));
        self.persistent.iter().chain(&mount_point).try_for_each(|directory| {
            make_for_any_user(directory).map_err(|error| {
                unavailable(NAME, format!("cannot create {}: {error}", directory.display()))
            })
        })
    }
}

/// The image's user is unknown, so a new directory is open to all, inside parents that are not.
fn make_for_any_user(directory: &Path) -> std::io::Result<()> {
    if directory.is_dir() {
        return Ok(());
    }
    fs::DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let is_guarded = directory.ancestors().skip(1).any(|parent| {
        parent.metadata().is_ok_and(|parent| parent.permissions().mode() & 0o011 == 0)
    });
    fs::set_permissions(
        directory,
        fs::Permissions::from_mode(if is_guarded { 0o1777 } else { 0o700 }),
    )
}
