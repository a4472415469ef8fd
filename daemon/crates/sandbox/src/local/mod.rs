//! Commands on the daemon's own machine, confined by namespaces.

mod login;
mod mounts;
mod network;

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_config::keys::terminal::{self, Confine};
use hermes_egress::{Endpoint, Proxy};
use hermes_process::{Child, Spawn, Stdio, Supervisor, confinement_refusal};
use parking_lot::Mutex;

use self::login::Logins;
use self::network::LocalNetwork;
use crate::backend::{
    Access, Backend, Environment, Health, Input, Isolation, Launch, Output, Sandbox, SessionInfo,
    Started, Starting, Tree,
};
use crate::{Error, Wall, Walls, paths};

#[derive(Default)]
pub(crate) struct Local {
    logins: Arc<Logins>,
}

enum Confinement {
    On,
    Off,
    /// Wanted, but refused by the kernel for this reason.
    Degraded(&'static str),
}

impl Confinement {
    async fn of(snapshot: &Snapshot) -> Result<Self, Error> {
        let setting = snapshot.get(&terminal::CONFINE);
        if setting == Ok(Confine::Off) {
            return Ok(Self::Off);
        }
        match confinement_refusal().await? {
            None => Ok(Self::On),
            Some(reason) if setting == Ok(Confine::Auto) => Ok(Self::Degraded(reason)),
            Some(reason) => Err(Error::ConfinementRefused(reason.into())),
        }
    }
}

#[async_trait]
impl Backend for Local {
    async fn open(
        &self,
        _: &Arc<Snapshot>,
        session: &SessionInfo,
    ) -> Result<Arc<dyn Sandbox>, Error> {
        let network = LocalNetwork::new(&session.walls);
        Ok(Arc::new(LocalSandbox {
            logins: self.logins.clone(),
            supervisor: Mutex::default(),
            network,
        }))
    }

    async fn health(&self, snapshot: &Snapshot) -> Health {
        let (confinement, detail) = match Confinement::of(snapshot).await {
            Ok(Confinement::On) => ("on", String::new()),
            Ok(Confinement::Off) => ("off", String::new()),
            Ok(Confinement::Degraded(reason)) => (
                "degraded",
                format!(
                    "commands run unconfined and can read .env ({reason}); allow user \
                     namespaces, use another backend, or set terminal.confine to off"
                ),
            ),
            Err(error) => ("refused", error.to_string()),
        };
        Health { backend: "local".into(), ok: detail.is_empty(), confinement, detail }
    }

    async fn can_raise(
        &self,
        snapshot: &Snapshot,
        walls: &Walls,
        wall: Wall,
    ) -> Result<(), String> {
        match wall {
            Wall::Network | Wall::Secrets => network::can_raise(snapshot, walls).await,
            Wall::Files | Wall::Resources => Err("the local backend has no such wall".into()),
        }
    }

    async fn isolation(&self, snapshot: &Snapshot) -> Isolation {
        match Confinement::of(snapshot).await {
            Ok(Confinement::On) => Isolation::Confined,
            _ => Isolation::Unconfined,
        }
    }
}

struct LocalSandbox {
    logins: Arc<Logins>,
    /// Kept alive by its processes alone, so an idle session holds nothing.
    supervisor: Mutex<Weak<Supervisor>>,
    network: LocalNetwork,
}

impl LocalSandbox {
    fn supervisor(&self, confined: bool) -> Result<Arc<Supervisor>, Error> {
        if let Some(supervisor) = self.network.supervisor()? {
            return Ok(supervisor);
        }
        let mut known = self.supervisor.lock();
        if let Some(supervisor) = known.upgrade().filter(|s| s.is_confined() == confined) {
            return Ok(supervisor);
        }
        let supervisor = Supervisor::start(confined)?;
        *known = Arc::downgrade(&supervisor);
        Ok(supervisor)
    }
}

#[async_trait]
impl Sandbox for LocalSandbox {
    fn is_current(&self, _: &Snapshot, session: &SessionInfo) -> bool {
        self.network.is_current(&session.walls)
    }

    async fn connect(&self, access: &Access, proxy: &Arc<Proxy>) -> Result<Endpoint, Error> {
        self.network.connect(access, proxy).await
    }

    async fn login_environment(&self, access: &Access) -> Result<Arc<Environment>, Error> {
        self.logins.get(self, access).await
    }

    async fn sync(&self, _: &Access) -> Result<(), Error> {
        Ok(())
    }

    fn locate(&self, snapshot: &Snapshot, name: &Path) -> Option<PathBuf> {
        Some(snapshot.home().join(name))
    }

    async fn start(&self, access: &Access, launch: Launch) -> Result<Starting, Error> {
        let confined = matches!(Confinement::of(&access.snapshot).await?, Confinement::On);
        // Started first, so that it gets ready while the mounts are planned.
        let supervisor = self.supervisor(confined)?;
        let is_configured =
            launch.cwd.is_none() && paths::configured_directory(&access.snapshot).is_some();
        let deadline = access.deadline.clone();
        let (access, asked) = (access.clone(), launch.cwd.clone());
        let plan = move || {
            if let Some(home) = paths::profile_home(&access.snapshot) {
                let _ = std::fs::create_dir(home);
            }
            let mounts = if confined { mounts::plan(&access) } else { Ok(Default::default()) };
            (mounts, directory(&access.snapshot, asked))
        };
        let (mounts, directory) = tokio::task::spawn_blocking(plan).await?;

        let program = launch.argv.first().cloned().unwrap_or_default();
        let spawn = Spawn::new(&program)
            .args(launch.argv.iter().skip(1))
            .envs(launch.env)
            .cwd(directory)
            .mounts(mounts?)
            .deadline(deadline)
            .stdin(if launch.stdin { Stdio::Piped } else { Stdio::Null })
            .stdout(Stdio::Piped)
            .stderr(Stdio::Piped)
            .pty(launch.pty);
        Ok(Box::pin(async move {
            let mut child = supervisor.spawn(spawn).await.map_err(|error| match error {
                error if error.is_not_found() => Error::NotInstalled(program),
                hermes_process::Error::Directory { path, source } => {
                    let advice =
                        if is_configured { "; create it, or change terminal.cwd" } else { "" };
                    Error::Directory { path, reason: format!("{source}{advice}") }
                }
                error => error.into(),
            })?;
            let output = |stream| Box::new(stream) as Output;
            Ok(Started {
                stdin: child.take_stdin().map(|stream| Box::new(stream) as Input),
                stdout: child.take_stdout().map_or(Box::new(tokio::io::empty()), output),
                stderr: child.take_stderr().map(output),
                pid: Some(child.id()),
                tree: Arc::new(child),
            })
        }))
    }

    async fn release(&self) {}
}

/// It blocks.
fn directory(snapshot: &Snapshot, asked: Option<PathBuf>) -> PathBuf {
    let mut start = paths::start_directory(snapshot);
    // A service account's home may not exist.
    if paths::configured_directory(snapshot).is_none() && !start.is_dir() {
        start = snapshot.home().join(paths::WORKSPACE);
        let _ = std::fs::create_dir(&start);
    }
    asked.map_or(start.clone(), |asked| paths::resolve(snapshot, &start, asked))
}

#[async_trait]
impl Tree for Child {
    async fn wait(&self) -> Result<i32, Error> {
        let status = Child::wait(self).await;
        Ok(status.code().unwrap_or(128 + status.signal().unwrap_or_default()))
    }

    async fn emptied(&self) {
        self.wait_for_all().await;
    }

    async fn kill(&self) {
        Child::kill(self).await;
    }

    fn notes(&self) -> Vec<String> {
        let note = |path: PathBuf| {
            format!(
                "{} was not saved: in the Hermes home a command can keep only granted files, \
                 `workspace`, and what terminal.confine_allow lists",
                path.display()
            )
        };
        self.unsaved().into_iter().map(note).collect()
    }
}
