//! One session's sandbox, shell state and processes.

mod command;
mod job;
mod jobs;
mod network;
mod pool;
mod program;
mod running;
mod state;
mod workspace;

use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use hermes_config::keys::terminal;
use hermes_config::{Live, Snapshot};
use hermes_core::{RunId, SessionId};
use hermes_egress::{Binding, Proxy, SessionNetwork};
use hermes_secret::Masker;
use parking_lot::Mutex;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

pub use self::command::{Command, Finished};
pub use self::job::{Job, JobLog};
pub use self::pool::BackgroundJob;
use self::pool::{Member, Mode, SandboxPermit};
pub use self::program::{Process, Program};
pub use self::running::Exit;
pub use self::state::Directories;
use self::state::{Kept, ShellState};
use crate::backend::{Isolation, Sandbox, SessionInfo, require_walls};
use crate::grants::Grants;
use crate::kind::{BackendKind, FileSystem};
use crate::{Capabilities, Declared, Error, Limits, Walls, backends, local, paths};

pub(crate) type Pool = pool::Pool<Session>;

#[derive(Clone, Debug, Default)]
pub struct SessionSpec {
    pub id: SessionId,
    pub key: Option<String>,
    /// A directory on the daemon's machine, for a session that is not already known here.
    pub cwd: Option<PathBuf>,
}

/// What a command runs under.
#[derive(Clone)]
pub struct Context {
    pub live: Live,
    pub run_id: RunId,
    pub grants: Declared,
    /// Where links among the skills lead. A command that could write there could grant itself anything.
    pub linked_skills: Vec<PathBuf>,
    pub cancel: CancellationToken,
}

pub struct Session {
    id: SessionId,
    key: Option<String>,
    pool: Weak<Pool>,
    /// The session whose sandbox and network this one uses instead of its own.
    lender: OnceLock<Arc<Session>>,
    ended: CancellationToken,
    network: Arc<SessionNetwork>,
    /// Made when a wall first needs it. Its placeholders last as long as the session.
    proxy: OnceLock<Arc<Proxy>>,
    /// The made-up secret of `sandbox check`.
    trial_binding: OnceLock<Binding>,
    /// Held while the sandbox is opened or released.
    changing: tokio::sync::Mutex<()>,
    state: Mutex<State>,
}

struct State {
    open: Option<OpenSandbox>,
    shell: ShellState,
    /// Where a caller last sent the session.
    given_directory: Option<PathBuf>,
    /// Those that `sandbox check` uses instead of the settings'.
    trial_limits: Option<Limits>,
    jobs: Vec<Arc<Job>>,
    /// Commands and jobs that are running.
    busy: usize,
    last_used: Instant,
}

struct OpenSandbox {
    kind: &'static BackendKind,
    sandbox: Arc<dyn Sandbox>,
    permit: Option<SandboxPermit>,
}

/// Keeps a session from counting as idle.
struct BusyGuard(Arc<Session>);

impl Drop for BusyGuard {
    fn drop(&mut self) {
        for session in std::iter::once(&self.0).chain(self.0.lender.get()) {
            let mut state = session.state.lock();
            state.busy -= 1;
            state.last_used = Instant::now();
        }
    }
}

impl Session {
    pub(crate) fn new(spec: SessionSpec, pool: &Arc<Pool>) -> Arc<Self> {
        let mut shell = ShellState::default();
        shell.directories.set(&local::KIND, spec.cwd.clone());
        let state = State {
            open: None,
            shell,
            given_directory: spec.cwd,
            trial_limits: None,
            jobs: Vec::new(),
            busy: 0,
            last_used: Instant::now(),
        };
        // What lasts from one sandbox to the next is kept by key. No key has a line feed of its own.
        let key = match spec.id.owner() {
            owner if owner.is_owner() => spec.key,
            user => Some(format!("{user}\n{}", spec.key.unwrap_or_default())),
        };
        Arc::new(Self {
            id: spec.id,
            key,
            pool: Arc::downgrade(pool),
            lender: OnceLock::new(),
            ended: CancellationToken::new(),
            network: Arc::default(),
            proxy: OnceLock::new(),
            trial_binding: OnceLock::new(),
            changing: tokio::sync::Mutex::default(),
            state: Mutex::new(state),
        })
    }

    /// Where a sandbox has files of its own, this session's commands run in that of `lender` from
    /// now on. Its directory, exported variables and jobs stay its own.
    pub fn work_beside(&self, lender: Arc<Self>, snapshot: &Snapshot) {
        if backends::configured(snapshot).is_ok_and(|kind| kind.own_files) {
            self.lender.get_or_init(|| lender);
        }
    }

    /// The session that has the sandbox.
    fn holder(&self) -> &Self {
        self.lender.get().map_or(self, Arc::as_ref)
    }

    /// Where the next command starts. On a remote backend that is unknown until one has moved.
    pub fn cwd(&self, snapshot: &Snapshot) -> Option<PathBuf> {
        match backends::configured(snapshot).ok()? {
            kind if kind.is_local() => Some(self.host_directory(snapshot)),
            kind => self.state.lock().shell.directories.get(kind).map(PathBuf::from),
        }
    }

    /// Moves the session to a directory on the daemon's machine. Remote backends never enter it.
    pub fn set_cwd(&self, directory: PathBuf) {
        let mut state = self.state.lock();
        state.given_directory = Some(directory.clone());
        state.shell.directories.keep(Kept::Workspace, None);
        state.shell.directories.set(&local::KIND, Some(directory));
    }

    /// Moves the session to a directory of the configured backend.
    pub fn move_to(&self, snapshot: &Snapshot, directory: PathBuf) {
        if let Ok(kind) = backends::configured(snapshot) {
            self.state.lock().shell.move_to(kind, Some(directory));
        }
    }

    /// A name that two sessions share when a path leads both to the same files.
    pub fn file_system(&self, snapshot: &Snapshot) -> String {
        let backend = match self.id.owner() {
            owner if owner.is_owner() => crate::backend_name(snapshot),
            user => format!("{} for {user}", crate::backend_name(snapshot)),
        };
        let kind = backends::configured(snapshot);
        match kind.map_or(FileSystem::Sandbox, |kind| (kind.file_system)(snapshot)) {
            FileSystem::Host => backend,
            FileSystem::Machine(address) => format!("{backend} {address}"),
            FileSystem::HostDirectory => {
                format!("{backend} on {}", self.host_directory(snapshot).display())
            }
            FileSystem::SessionKey => {
                format!("{backend} of key {:?}", self.key.as_deref().unwrap_or_default())
            }
            FileSystem::Sandbox => format!("{backend} of session {}", self.holder().id),
        }
    }

    /// What to store, so that [`Self::restore`] can bring the session back to where it was.
    pub fn directories(&self) -> Directories {
        self.state.lock().shell.directories.clone()
    }

    pub fn has_background_jobs(&self) -> bool {
        let jobs = self.pool().map(|pool| pool.background_jobs()).unwrap_or_default();
        jobs.iter().any(|job| job.session_id == self.id)
    }

    /// Whether its commands have exported or unset a variable.
    pub fn has_exports(&self) -> bool {
        let exports = &self.state.lock().shell.exports;
        !(exports.set.is_empty() && exports.unset.is_empty())
    }

    /// Takes stored directories for the backends on which the session has none.
    pub fn restore(&self, stored: Directories) {
        self.state.lock().shell.directories.fill_from(stored);
    }

    /// As [`Self::restore`], for a session that another daemon may have moved since it was here.
    pub fn replace_directories(&self, stored: Directories) {
        self.state.lock().shell.directories = stored;
    }

    /// As [`Self::current_masker`], without the secrets in granted files.
    pub fn masker(&self, cx: &Context) -> Masker {
        let snapshot = cx.live.now();
        let kind = backends::configured_or_local(&snapshot);
        snapshot.masker().with(Grants::of(&snapshot, kind, &cx.grants).values())
    }

    /// Masks the known secrets, the values granted here, and the secrets now in granted files.
    pub async fn current_masker(&self, cx: &Context) -> Masker {
        let snapshot = cx.live.now();
        let kind = backends::configured_or_local(&snapshot);
        let grants = Grants::of(&snapshot, kind, &cx.grants);
        grants.masker(&snapshot, &grants.files(&snapshot).await.unwrap_or_default()).await
    }

    pub fn is_local(&self, cx: &Context) -> bool {
        Capabilities::of(&cx.live.now()).runs_on_host
    }

    pub async fn isolation(&self, cx: &Context) -> Isolation {
        let (snapshot, Ok(pool)) = (cx.live.now(), self.pool()) else {
            return Isolation::Unconfined;
        };
        match backends::configured(&snapshot).and_then(|kind| pool.backends.get(kind)) {
            Ok(backend) => backend.isolation(&snapshot).await,
            Err(_) => Isolation::Unconfined,
        }
    }

    fn host_directory(&self, snapshot: &Snapshot) -> PathBuf {
        let own = self.state.lock().shell.directories.get(&local::KIND).map(PathBuf::from);
        own.or_else(|| self.workspace(snapshot)).unwrap_or_else(|| paths::start_directory(snapshot))
    }

    fn pool(&self) -> Result<Arc<Pool>, Error> {
        let pool = self.pool.upgrade().filter(|pool| !pool.closed.is_cancelled());
        pool.filter(|_| !self.ended.is_cancelled()).ok_or(Error::Ended)
    }

    fn busy(self: &Arc<Self>) -> BusyGuard {
        for session in std::iter::once(self).chain(self.lender.get()) {
            session.state.lock().busy += 1;
        }
        BusyGuard(self.clone())
    }

    /// The sandbox that the settings call for. One that they no longer do is released first.
    async fn sandbox(
        &self,
        snapshot: &Arc<Snapshot>,
        kind: &'static BackendKind,
        walls: &Walls,
        host_directory: PathBuf,
    ) -> Result<Arc<dyn Sandbox>, Error> {
        let _changing = self.changing.lock().await;
        let pool = self.pool()?;
        let backend = pool.backends.get(kind)?;
        if walls.tenant == self.id.owner().is_owner() {
            return Err(Error::WrongUser);
        }
        require_walls(backend, snapshot, walls).await?;
        let session_info = SessionInfo {
            session_id: self.id.clone(),
            session_key: self.key.clone(),
            host_directory,
            walls: walls.clone(),
        };
        let open = self.state.lock().open.as_ref().map(|open| (open.kind, open.sandbox.clone()));
        match open {
            Some((was, sandbox))
                if was == kind
                    && sandbox.is_current(snapshot, &session_info)
                    && sandbox.walls_hold().await =>
            {
                return Ok(sandbox);
            }
            Some(_) => self.release().await,
            None => {}
        }
        if backend.saves_on_release(snapshot) {
            pool.release_unused(self.key.as_deref()).await;
        }
        let permit = match kind.is_counted {
            false => None,
            true => Some(pool.permit(snapshot.get(&terminal::MAX_SANDBOXES)).await?),
        };
        let sandbox = backend.open(snapshot, &session_info).await?;
        self.state.lock().open = Some(OpenSandbox { kind, sandbox: sandbox.clone(), permit });
        pool.used.notify_one();
        Ok(sandbox)
    }

    /// The caller holds `changing`. The work goes on even if the caller is dropped.
    async fn release(&self) {
        let Some(open) = self.state.lock().open.take() else { return };
        let pool = self.pool.upgrade();
        let trees = pool.map(|pool| pool.trees(|id, _| self.id == id)).unwrap_or_default();
        let release = tokio::spawn(async move {
            join_all(trees.iter().map(|tree| tree.kill())).await;
            open.sandbox.release().await;
            drop(open);
        });
        let _ = release.await;
    }

    pub(crate) async fn end(&self) {
        self.ended.cancel();
        let _changing = self.changing.lock().await;
        self.release().await;
    }
}

impl Member for Session {
    fn id(&self) -> &SessionId {
        &self.id
    }

    fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    async fn release_if_idle(self: Arc<Self>, lifetime: Duration) {
        // If it is taken, the sandbox is being opened or released already.
        let Ok(_changing) = self.changing.try_lock() else { return };
        if self.idle_since().is_some_and(|since| since.elapsed() >= lifetime) {
            self.release().await;
        }
    }

    fn idle_since(&self) -> Option<Instant> {
        let state = self.state.lock();
        (state.busy == 0).then_some(state.last_used)
    }

    fn has_sandbox(&self) -> bool {
        self.state.lock().open.is_some()
    }

    fn holds_permit(&self) -> bool {
        self.state.lock().open.as_ref().is_some_and(|open| open.permit.is_some())
    }

    fn has_state(&self) -> bool {
        self.proxy.get().is_some_and(|proxy| proxy.has_placeholders())
            || !self.jobs().is_empty()
            || !self.state.lock().shell.is_empty()
    }
}
