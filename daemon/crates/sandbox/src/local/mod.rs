//! Commands on the daemon's own machine, confined by namespaces.

mod confinement;
mod limits;
mod login;
mod mounts;
mod network;
mod resolve;
mod tree;
mod wall;
mod withheld;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_egress::{Endpoint, Proxy, Site};
use hermes_process::{Mounts, Spares, Spawn, Stdio, Supervisor, can_scope_abstract_sockets};
use parking_lot::Mutex;

use self::confinement::Confinement;
use self::limits::SessionCgroup;
use self::login::Logins;
use self::network::LocalNetwork;
pub(crate) use self::resolve::{Resolved, resolve};
use self::tree::LocalTree;
use self::wall::{Plan, Planner, PrivateDirectories, Toolchains};
pub(crate) use self::wall::{
    Protection, fit_to_file_wall, host_sockets, private_workspace, protect_shared, set_aside,
    workspace,
};
pub use self::withheld::withheld_variables;
use crate::backend::{
    Access, Backend, Environment, Health, Input, Isolation, Launch, Output, Sandbox, SessionInfo,
    Started, Starting,
};
use crate::forbidden::watched;
use crate::grants::local_environment;
use crate::kind::{BackendKind, FileSystem};
use crate::{Error, Wall, Walls, paths};

pub(crate) static KIND: BackendKind = BackendKind {
    name: "local",
    copied_home: None,
    home_is_workspace: false,
    site: Site::ThisMachine,
    own_machine: false,
    own_files: false,
    is_counted: false,
    checks_limits: true,
    gets_grants: true,
    forwarded_variables: |_| Vec::new(),
    environment: local_environment,
    keeps_files: |_, may_move| !may_move,
    file_system: |_| FileSystem::Host,
};

#[derive(Default)]
pub(crate) struct Local {
    logins: Arc<Logins>,
    toolchains: Arc<Toolchains>,
    spares: Arc<Spares>,
    last_sweep: Mutex<Option<Instant>>,
}

impl Local {
    fn sweep_now_and_then(&self, private: &PrivateDirectories) {
        let mut last = self.last_sweep.lock();
        if last.is_none_or(|last| last.elapsed() > Duration::from_secs(86_400)) {
            *last = Some(Instant::now());
            let private = private.clone();
            tokio::task::spawn_blocking(move || private.remove_abandoned());
        }
    }
}

#[async_trait]
impl Backend for Local {
    async fn open(
        &self,
        snapshot: &Arc<Snapshot>,
        session: &SessionInfo,
    ) -> Result<Arc<dyn Sandbox>, Error> {
        let planner = session.walls.files.as_ref().map(|_| {
            let private = PrivateDirectories::of(snapshot, &session.session_id);
            self.sweep_now_and_then(&private);
            Arc::new(Planner::new(private, self.toolchains.clone()))
        });
        Ok(Arc::new(LocalSandbox {
            logins: self.logins.clone(),
            spares: self.spares.clone(),
            planner,
            cgroup: Arc::default(),
            supervisor: Mutex::default(),
            network: LocalNetwork::new(&session.walls),
        }))
    }

    async fn forget(&self, snapshot: &Snapshot, session_id: &str) {
        let private = PrivateDirectories::of(snapshot, session_id);
        let workspace = private_workspace(snapshot, session_id);
        let _ = tokio::task::spawn_blocking(move || private.remove_all(&workspace)).await;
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
            Wall::Files => can_raise_file_wall(snapshot, walls).await,
            Wall::Resources => {
                let limits = walls.limits;
                let checked = tokio::task::spawn_blocking(move || limits::check(limits)).await;
                checked.map_err(|error| error.to_string())?
            }
        }
    }

    async fn isolation(&self, snapshot: &Snapshot) -> Isolation {
        match Confinement::of(snapshot).await {
            Ok(Confinement::On) => Isolation::Confined,
            _ => Isolation::Unconfined,
        }
    }
}

async fn can_raise_file_wall(snapshot: &Snapshot, walls: &Walls) -> Result<(), String> {
    Confinement::require(snapshot).await?;
    if !walls.needs_own_network() && !can_scope_abstract_sockets() {
        return Err(
            "with the host's network, only Landlock in Linux 6.12 or later keeps commands \
                    from the host's abstract sockets; set terminal.network to audit, allowlist \
                    or none"
                .into(),
        );
    }
    match walls.files.clone().filter(|it| !(it.readable.is_empty() && it.writable.is_empty())) {
        Some(files) => {
            let places = wall::Places::of(snapshot);
            let checked = tokio::task::spawn_blocking(move || wall::check_lists(places, &files));
            checked.await.map_err(|error| error.to_string())?
        }
        None => Ok(()),
    }
}

struct LocalSandbox {
    logins: Arc<Logins>,
    spares: Arc<Spares>,
    /// Some if it was opened behind the file wall.
    planner: Option<Arc<Planner>>,
    cgroup: Arc<SessionCgroup>,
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
        let supervisor = self.start_supervisor(confined)?;
        *known = Arc::downgrade(&supervisor);
        Ok(supervisor)
    }

    fn start_supervisor(&self, confined: bool) -> Result<Arc<Supervisor>, Error> {
        if matches!(self.network, LocalNetwork::Own(_)) {
            return Ok(self.spares.take_with_network()?.0);
        }
        let supervisor = self.spares.take(confined)?;
        if self.planner.is_some() {
            supervisor.close_abstract_sockets()?;
        }
        Ok(supervisor)
    }

    /// Whether a program sees more than the session's commands do. It must then be out of their
    /// sight, or they could look through its entry in `/proc`.
    fn sees_more(walls: &Walls) -> bool {
        walls.files.as_ref().is_some_and(|files| files.root.is_none() || files.manages_worktrees)
    }
}

#[async_trait]
impl Sandbox for LocalSandbox {
    fn is_current(&self, _: &Snapshot, session: &SessionInfo) -> bool {
        self.network.is_current(&session.walls)
            && self.planner.is_some() == session.walls.files.is_some()
    }

    async fn connect(&self, access: &Access, proxy: &Arc<Proxy>) -> Result<Endpoint, Error> {
        self.network.connect(access, proxy, &self.spares).await
    }

    async fn login_environment(&self, access: &Access) -> Result<Arc<Environment>, Error> {
        match access.walls.tenant {
            true => Ok(Arc::default()),
            false => self.logins.get(self, access).await,
        }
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
        let supervisor = match Self::sees_more(&access.walls) {
            true => self.start_supervisor(confined)?,
            false => self.supervisor(confined)?,
        };
        let is_alone = Arc::strong_count(&supervisor) == 1;
        let is_configured =
            launch.cwd.is_none() && paths::configured_directory(&access.snapshot).is_some();
        let deadline = access.deadline.clone();
        let (access, asked) = (access.clone(), launch.cwd.clone());
        let (planner, cgroup) = (self.planner.clone(), self.cgroup.clone());
        let plan = move || {
            if let Some(home) = paths::profile_home(&access.snapshot) {
                let _ = std::fs::create_dir(home);
            }
            let plan = match planner.zip(access.walls.files.as_ref()) {
                Some((planner, files)) => planner.plan(&access, files, is_alone)?,
                None if confined => Plan::without_wall(mounts::plan(&access, None)?),
                None => Plan::without_wall(Mounts::default()),
            };
            let limited = cgroup.for_command(access.walls.limits)?;
            Ok::<_, Error>((plan, limited, directory(&access, asked)))
        };
        let planned = tokio::task::spawn_blocking(plan);
        self.network.until_ready().await?;
        let (Plan { mounts, forbidden }, limited, directory) = planned.await??;

        let program = launch.argv.first().cloned().unwrap_or_default();
        let spawn = Spawn::new(&program)
            .args(launch.argv.iter().skip(1))
            .envs(launch.env)
            .cwd(directory)
            .mounts(mounts)
            .cgroup(limited.as_ref().map(|limited| &*limited.cgroup))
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
                tree: watched(Arc::new(LocalTree::new(child, limited)), forbidden),
            })
        }))
    }

    async fn release(&self) {
        if let Some(planner) = self.planner.clone() {
            let _ = tokio::task::spawn_blocking(move || planner.private.remove_temporary()).await;
        }
    }
}

/// It blocks.
fn directory(access: &Access, asked: Option<PathBuf>) -> PathBuf {
    let snapshot = &*access.snapshot;
    let mut start = paths::start_directory(snapshot);
    if let Some(root) = access.walls.files.as_ref().and_then(|files| files.root.clone()) {
        start = root;
    } else if paths::configured_directory(snapshot).is_none() && !start.is_dir() {
        // A service account's home may not exist.
        start = snapshot.home().join(paths::WORKSPACE);
        let _ = std::fs::create_dir(&start);
    }
    asked.map_or(start.clone(), |asked| paths::resolve(snapshot, &start, asked))
}
