//! Deleting old runs and sessions. One timer is set for the next to expire; nothing polls.

use std::time::Duration;

use hermes_config::{Snapshot, keys};
use hermes_store::{Db, now};
use tokio::time::sleep;

use crate::{IDEMPOTENCY_LIFETIME, Result, Runs, ids};

const DAY: f64 = 86_400.0;
/// Runs deleted, or pages freed, in one transaction, so that a backlog does not hold up new runs.
const RUNS_STEP: u32 = 100;
const PAGES_STEP: u32 = 500;
const AFTER_FAILURE: f64 = 3_600.0;

/// Lifetimes in seconds; `None` is for ever.
#[derive(Clone, Copy, PartialEq)]
struct Policy {
    runs: Option<f64>,
    sessions: Option<f64>,
}

impl Policy {
    fn of(snapshot: &Snapshot) -> Self {
        // Defaults stand in for a file that never parsed, and must not delete what it would keep.
        let seconds =
            |days: f64| (days > 0.0 && snapshot.refuses_runs().is_none()).then_some(days * DAY);
        let prunes = snapshot.get(&keys::storage::SESSIONS_AUTO_PRUNE);
        Self {
            runs: seconds(snapshot.get(&keys::storage::RUN_RETENTION_DAYS)),
            sessions: seconds(snapshot.get(&keys::storage::SESSIONS_RETENTION_DAYS))
                .filter(|_| prunes),
        }
    }
}

impl Runs {
    pub(crate) async fn keep_retention(&self) -> std::convert::Infallible {
        let mut settings = self.profile.subscribe();
        loop {
            let policy = Policy::of(&settings.borrow_and_update());
            let wait = self.sweep(policy).await.unwrap_or_else(|error| {
                tracing::warn!(profile = %self.profile.name(), "old runs could not be deleted: {error}");
                AFTER_FAILURE
            });
            let changed = async {
                if settings.wait_for(|snapshot| Policy::of(snapshot) != policy).await.is_err() {
                    std::future::pending::<()>().await;
                }
            };
            tokio::select! {
                () = sleep(Duration::from_secs_f64(wait.clamp(1.0, 365.0 * DAY))) => {}
                () = changed => {}
            }
        }
    }

    /// Deletes what has expired, and returns the seconds until more will have.
    async fn sweep(&self, policy: Policy) -> Result<f64> {
        self.store.read(|db| db.check_sound()).await?;
        let mut wait = f64::INFINITY;
        if let Some(lifetime) = policy.runs {
            let keyed_lifetime = lifetime.max(IDEMPOTENCY_LIFETIME.as_secs_f64());
            let start = now();
            for (keyed, lifetime) in [(false, lifetime), (true, keyed_lifetime)] {
                let before = start - lifetime;
                let delete = move |db: &Db| db.delete_runs_before(before, keyed, RUNS_STEP);
                while self.store.write(delete).await? == RUNS_STEP as usize {}
                let oldest =
                    self.store.read(move |db| db.first_run_end_from(before, keyed)).await?;
                wait = wait.min(until_expiry(oldest, lifetime));
            }
            // A command's session holds nothing but a directory, and goes when its run does.
            let before = start - lifetime;
            let empty =
                self.store.read(move |db| db.empty_sessions_idle_since(before, ids::EXEC_SOURCE));
            self.delete_if_idle(&empty.await?, before).await?;
        }
        if let Some(lifetime) = policy.sessions {
            let before = now() - lifetime;
            let idle = self.store.scan(move |db| db.sessions_idle_since(before)).await?;
            self.delete_if_idle(&idle, before).await?;
            let oldest = self.store.read(move |db| db.first_session_activity_from(before)).await?;
            wait = wait.min(until_expiry(oldest, lifetime));
        }
        self.shrink().await?;
        Ok(wait)
    }

    pub(crate) async fn shrink(&self) -> Result<()> {
        while self.store.write(|db| db.shrink(PAGES_STEP)).await? == PAGES_STEP as usize {}
        Ok(())
    }
}

/// Late by a hundredth of the lifetime, so that one sweep takes many rather than one each.
fn until_expiry(oldest: Option<f64>, lifetime: f64) -> f64 {
    oldest.map_or(0.0, |oldest| oldest - now()) + lifetime * 1.01
}
