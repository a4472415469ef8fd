//! What the sessions of one profile share.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures_util::future::join_all;
use hermes_core::{RunId, SessionId};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::backend::Tree;
use crate::backends::Backends;
use crate::output::OutputFiles;

/// How many sessions with no sandbox keep their exported variables and finished jobs.
const MOST_DORMANT: usize = 1000;
/// Each time this many sessions have been asked for, those that hold nothing are forgotten.
const FORGET_EVERY: u64 = 256;
/// A tree that outlives its first process by this long was left running on purpose.
const LEFTOVER_AFTER: Duration = Duration::from_millis(250);

/// What the pool asks of a session, to know when to release or forget it.
pub(crate) trait Member: Send + Sync + 'static {
    fn id(&self) -> &SessionId;
    fn key(&self) -> Option<&str>;
    /// `None` while a command or a job runs.
    fn idle_since(&self) -> Option<Instant>;
    fn has_sandbox(&self) -> bool;
    fn holds_permit(&self) -> bool;
    /// Whether forgetting the session would lose anything.
    fn has_state(&self) -> bool;
    fn release_if_idle(self: Arc<Self>, lifetime: Duration) -> impl Future<Output = ()> + Send;
}

pub(crate) struct Pool<S> {
    pub backends: Backends,
    pub outputs: Arc<OutputFiles>,
    pub authority: Arc<hermes_egress::Authority>,
    /// Wakes the reaper when it has nothing to wait for.
    pub used: Notify,
    pub closed: CancellationToken,
    pub deadline: OnceLock<hermes_process::Deadline>,
    sessions: Mutex<HashMap<SessionId, Arc<S>>>,
    trees: Mutex<HashMap<u64, TrackedTree>>,
    next_tree: AtomicU64,
    asked_for: AtomicU64,
    permits: Mutex<Arc<()>>,
}

struct TrackedTree {
    session_id: SessionId,
    run_id: RunId,
    tree: Arc<dyn Tree>,
    mode: Mode,
}

/// Whether a tool call is waiting for a process tree.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    Foreground,
    Background,
}

/// A job that is still running, or what a command left running with `&`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BackgroundJob {
    pub run_id: RunId,
    pub session_id: SessionId,
}

/// One of `terminal.max_sandboxes`.
pub(super) struct SandboxPermit(#[expect(dead_code, reason = "only counted")] Arc<()>);

impl<S: Member> Pool<S> {
    pub fn new(home: &Path) -> Self {
        Self {
            backends: Backends::default(),
            outputs: Arc::new(OutputFiles::new(home)),
            authority: Arc::default(),
            used: Notify::new(),
            closed: CancellationToken::new(),
            deadline: OnceLock::new(),
            sessions: Mutex::default(),
            trees: Mutex::default(),
            next_tree: AtomicU64::new(0),
            asked_for: AtomicU64::new(0),
            permits: Mutex::default(),
        }
    }

    pub fn session(&self, id: SessionId, new: impl FnOnce() -> Arc<S>) -> Arc<S> {
        let mut sessions = self.sessions.lock();
        if self.asked_for.fetch_add(1, Ordering::Relaxed).is_multiple_of(FORGET_EVERY) {
            self.forget_empty(&mut sessions);
        }
        let session = sessions.entry(id).or_insert_with(new).clone();
        self.used.notify_one();
        session
    }

    /// A busy API makes a session for each request, and most leave nothing worth a lifetime.
    fn forget_empty(&self, sessions: &mut HashMap<SessionId, Arc<S>>) {
        let trees = self.trees.lock();
        let running: HashSet<_> = trees.values().map(|tracked| &tracked.session_id).collect();
        sessions.retain(|id, session| {
            let in_use = Arc::strong_count(session) > 1 || running.contains(id);
            in_use || session.holds_permit() || session.has_state()
        });
    }

    pub fn remove(&self, session_id: &str) -> Option<Arc<S>> {
        self.sessions.lock().remove(session_id)
    }

    pub fn close(&self) -> Vec<Arc<S>> {
        self.closed.cancel();
        self.sessions.lock().drain().map(|(_, session)| session).collect()
    }

    /// Remembers who started a tree, for as long as any of it runs.
    pub(super) fn track(
        self: &Arc<Self>,
        session_id: &SessionId,
        run_id: &RunId,
        tree: Arc<dyn Tree>,
        mode: Mode,
    ) {
        let id = self.next_tree.fetch_add(1, Ordering::Relaxed);
        let tracked = TrackedTree {
            session_id: session_id.clone(),
            run_id: run_id.clone(),
            tree: tree.clone(),
            mode,
        };
        self.trees.lock().insert(id, tracked);
        let pool = self.clone();
        tokio::spawn(async move {
            let mark_leftovers = async {
                let _ = tree.wait().await;
                tokio::time::sleep(LEFTOVER_AFTER).await;
                if let Some(tracked) = pool.trees.lock().get_mut(&id) {
                    tracked.mode =
                        if tree.sees_leftovers() { Mode::Background } else { Mode::Foreground };
                }
                std::future::pending().await
            };
            tokio::select! {
                () = tree.emptied() => {}
                () = mark_leftovers => {}
            }
            pool.trees.lock().remove(&id);
        });
    }

    pub fn background_jobs(&self) -> Vec<BackgroundJob> {
        let trees = self.trees.lock();
        let jobs = trees.values().filter(|tracked| tracked.mode == Mode::Background);
        jobs.map(|tracked| BackgroundJob {
            run_id: tracked.run_id.clone(),
            session_id: tracked.session_id.clone(),
        })
        .collect()
    }

    /// Ends a run's trees. They are forgotten before this returns, so that no list still has them.
    pub async fn stop_run(&self, run_id: &str) {
        let trees = self.trees(|_, run| run == run_id);
        join_all(trees.iter().map(|tree| tree.kill())).await;
        if !trees.is_empty() {
            let was_killed =
                |tracked: &TrackedTree| trees.iter().any(|tree| Arc::ptr_eq(tree, &tracked.tree));
            self.trees.lock().retain(|_, tracked| !was_killed(tracked));
        }
    }

    /// The live trees whose session id and run id are `chosen`.
    pub fn trees(&self, chosen: impl Fn(&str, &str) -> bool) -> Vec<Arc<dyn Tree>> {
        let trees = self.trees.lock();
        let chosen = trees.values().filter(|tracked| chosen(&tracked.session_id, &tracked.run_id));
        chosen.map(|tracked| tracked.tree.clone()).collect()
    }

    /// Takes a permit for a remote sandbox, releasing the longest idle one if none is free.
    pub(super) async fn permit(&self, limit: usize) -> Result<SandboxPermit, Error> {
        let mut idle: Option<Vec<_>> = None;
        loop {
            {
                let permits = self.permits.lock();
                if Arc::strong_count(&permits) <= limit {
                    return Ok(SandboxPermit(permits.clone()));
                }
            }
            let idle = idle.get_or_insert_with(|| {
                let sessions = self.sessions.lock();
                let holders = sessions.values().filter(|session| session.holds_permit());
                let mut idle: Vec<_> =
                    holders.filter_map(|s| Some((s.idle_since()?, s.clone()))).collect();
                idle.sort_by_key(|(since, _)| std::cmp::Reverse(*since));
                idle
            });
            let (_, session) = idle.pop().ok_or(Error::Full(limit))?;
            // In a task of its own, so that a stop cannot leave it half released.
            tokio::spawn(session.release_if_idle(Duration::ZERO)).await?;
        }
    }

    /// Releases the remote sandboxes of the sessions with this key that have no run and no process.
    pub(super) async fn release_unused(&self, key: Option<&str>) {
        let is_unused = |session: &&Arc<S>| {
            Arc::strong_count(session) == 1
                && session.key() == key
                && session.holds_permit()
                && self.trees(|id, _| *session.id() == id).is_empty()
        };
        let unused: Vec<_> = self.sessions.lock().values().filter(is_unused).cloned().collect();
        for session in unused {
            let _ = tokio::spawn(session.release_if_idle(Duration::ZERO)).await;
        }
    }

    /// Releases what has been idle for `lifetime`, and says when to look again.
    pub fn sweep(&self, lifetime: Duration) -> Option<Instant> {
        let now = Instant::now();
        let mut next: Option<Instant> = None;
        let mut dormant = Vec::new();
        let mut sessions = self.sessions.lock();
        sessions.retain(|id, session| {
            let unused = Arc::strong_count(session) == 1;
            let since = session.idle_since();
            if let (Some(since), false, true) = (since, session.has_sandbox(), unused) {
                let keep = session.has_state();
                dormant.extend(keep.then(|| (since, id.clone())));
                return keep;
            }
            let mut due = since.unwrap_or(now) + lifetime;
            if due <= now {
                if since.is_some() && session.has_sandbox() {
                    tokio::spawn(session.clone().release_if_idle(lifetime));
                }
                due = now + lifetime;
            }
            next = Some(next.map_or(due, |next| next.min(due)));
            true
        });
        dormant.sort_unstable_by(|a, b| b.cmp(a));
        for (_, id) in dormant.iter().skip(MOST_DORMANT) {
            sessions.remove(id);
        }
        next
    }
}
