//! The sessions of one profile, and the release of idle ones.

use std::sync::{Arc, Once};
use std::time::Duration;

use futures_util::future::join_all;
use hermes_config::keys::terminal;
use hermes_config::keys::walls::NetworkMode;
use hermes_config::{Profile, Snapshot};
use tokio::time::Instant;

use crate::backend::{Backend, Health, require_walls};
use crate::session::Pool;
use crate::{BackgroundJob, Declared, Session, SessionSpec, Wall, Walls, backends, output};

/// A sweep looks at every session, so sweeps keep at least this far apart.
const SWEEP_GAP: Duration = Duration::from_millis(500);
/// Keeps a huge `terminal.lifetime_seconds` from overflowing the clock.
const LONGEST_LIFETIME_SECONDS: u64 = 1 << 31;

pub struct Sandboxes {
    profile: Arc<Profile>,
    pool: Arc<Pool>,
    reaper: Once,
}

impl Sandboxes {
    pub fn new(profile: Arc<Profile>) -> Arc<Self> {
        let pool = Arc::new(Pool::new(profile.snapshot().home()));
        Arc::new(Self { profile, pool, reaper: Once::new() })
    }

    /// From now on, commands end when this passes, as another daemon may then take their runs over.
    pub fn end_commands_at(&self, deadline: hermes_process::Deadline) {
        let _ = self.pool.deadline.set(deadline);
    }

    /// The session with this id, made if need be. It starts nothing until it runs something.
    pub fn session(&self, spec: SessionSpec) -> Arc<Session> {
        self.reaper.call_once(|| {
            tokio::spawn(reap(self.profile.clone(), self.pool.clone()));
        });
        self.pool.session(spec.id.clone(), || Session::new(spec, &self.pool))
    }

    /// Takes the shells of a caller's machine, for a run whose settings name the loan.
    pub fn borrow_shells(&self, shells: Arc<dyn crate::Shells>) -> crate::Loan {
        self.pool.backends.caller.borrow(shells)
    }

    /// Ends all that a run started, background jobs included, and returns when it has.
    pub async fn stop_run(&self, run_id: &str) {
        self.pool.stop_run(run_id).await;
    }

    /// What runs in the background now, whether or not its run has ended. It does no I/O.
    pub fn background_jobs(&self) -> Vec<BackgroundJob> {
        self.pool.background_jobs()
    }

    /// Ends a session's processes, releases its sandbox, and forgets its shell state and output files.
    pub async fn end_session(&self, session_id: &str) {
        if let Some(session) = self.pool.remove(session_id) {
            session.end().await;
        }
        self.pool.outputs.remove(&output::session_directory(session_id)).await;
        let snapshot = self.profile.snapshot();
        let kind = backends::configured(&snapshot);
        if let Ok(backend) = kind.and_then(|kind| self.pool.backends.get(kind)) {
            backend.forget(&snapshot, session_id).await;
        }
    }

    pub async fn shutdown(&self) {
        join_all(self.pool.close().iter().map(|session| session.end())).await;
        self.pool.outputs.remove(output::DIRECTORY.as_ref()).await;
    }

    /// Those of the file wall and the network wall that the configured backend can raise together.
    pub async fn possible_walls(&self, snapshot: &Snapshot) -> Vec<Wall> {
        let kind = backends::configured(snapshot);
        let Ok(backend) = kind.and_then(|kind| self.pool.backends.get(kind)) else {
            return Vec::new();
        };
        let mut walls = Walls::of(snapshot, &Declared::default());
        let mut possible = Vec::new();
        let network = std::mem::replace(&mut walls.network, NetworkMode::Allowlist);
        match backend.can_raise(snapshot, &walls, Wall::Network).await {
            Ok(()) => possible.push(Wall::Network),
            Err(_) => walls.network = network,
        }
        walls.files.get_or_insert_default();
        let files = backend.can_raise(snapshot, &walls, Wall::Files).await;
        possible.extend(files.map(|()| Wall::Files));
        possible
    }

    /// Why the file wall would refuse `path` on this machine as the owner's workspace.
    pub async fn workspace_refusal(
        &self,
        snapshot: &Arc<Snapshot>,
        path: std::path::PathBuf,
    ) -> Option<crate::Error> {
        let walls = Walls::of(snapshot, &Declared::default());
        if walls.files.is_none() || walls.tenant || !crate::Capabilities::of(snapshot).runs_on_host
        {
            return None;
        }
        let snapshot = snapshot.clone();
        let check = move || crate::local::workspace(&snapshot, &path, false);
        tokio::task::spawn_blocking(check).await.ok()?.err()
    }

    pub async fn health(&self, snapshot: &Snapshot) -> Health {
        match backends::configured(snapshot).and_then(|kind| self.pool.backends.get(kind)) {
            Ok(backend) => health_behind_walls(backend, snapshot).await,
            Err(error) => Health {
                backend: crate::backend_name(snapshot),
                ok: false,
                confinement: "none",
                detail: error.to_string(),
            },
        }
    }
}

impl Drop for Sandboxes {
    fn drop(&mut self) {
        self.pool.closed.cancel();
    }
}

/// The backend's own health, and whether it can raise the walls that the settings ask for.
async fn health_behind_walls(backend: &dyn Backend, snapshot: &Snapshot) -> Health {
    let mut health = backend.health(snapshot).await;
    let walls = Walls::of(snapshot, &Declared::default());
    let mut problems = Vec::new();
    if let Err(refusal) = require_walls(backend, snapshot, &walls).await {
        // An unconfined command is what `degraded` warns of, and none will run.
        if health.confinement == "degraded" {
            (health.confinement, health.detail) = ("refused", String::new());
        }
        problems.push(refusal.to_string());
    }
    if walls.asks_for(Wall::Resources)
        && let Err(reason) = backend.can_raise(snapshot, &walls, Wall::Resources).await
    {
        problems.push(format!("{} are not enforced: {reason}", Wall::Resources));
    }
    if !problems.is_empty() {
        problems.extend(Some(health.detail).filter(|detail| !detail.is_empty()));
        (health.ok, health.detail) = (false, problems.join(". Also, "));
    }
    health
}

/// Sleeps until the next session falls idle, and for as long as there is none.
async fn reap(profile: Arc<Profile>, pool: Arc<Pool>) {
    let mut settings = profile.subscribe();
    let sweeps = async {
        loop {
            let seconds = settings.borrow_and_update().get(&terminal::LIFETIME_SECONDS);
            let next = pool.sweep(Duration::from_secs(seconds.min(LONGEST_LIFETIME_SECONDS)));
            let earliest = Instant::now() + SWEEP_GAP;
            let due = async {
                match next {
                    Some(next) => tokio::time::sleep_until(next).await,
                    None => pool.used.notified().await,
                }
            };
            tokio::select! {
                () = due => {}
                Ok(()) = settings.changed() => {}
            }
            tokio::time::sleep_until(earliest).await;
        }
    };
    pool.closed.run_until_cancelled(sweeps).await;
}
