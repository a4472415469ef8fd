//! Deleting old runs, sessions and audit entries. One timer is set for the next to expire; nothing polls.

use std::time::Duration;

use hermes_config::{Snapshot, keys};
use hermes_core::{Platform, SessionId, Time};
use hermes_store::{CLIENT_TASK_SOURCE, Cleanup};
use tokio::time::sleep;

use crate::{IDEMPOTENCY_LIFETIME, Result, Runs, ids};

const DAY: f64 = 86_400.0;
const AFTER_FAILURE: f64 = 3_600.0;

/// Lifetimes in seconds; `None` is for ever.
#[derive(Clone, Copy, PartialEq)]
struct Policy {
    runs: Option<f64>,
    sessions: Option<f64>,
    audit: Option<f64>,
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
            audit: seconds(snapshot.get(&keys::budgets::AUDIT_RETENTION_DAYS)),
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
        let (mut wait, start) = (f64::INFINITY, Time::now());
        let ago = |seconds: f64| Time::from(start.seconds() - seconds);
        if let Some(lifetime) = policy.runs {
            let keyed_lifetime = lifetime.max(IDEMPOTENCY_LIFETIME.as_secs_f64());
            for (keyed, lifetime) in [(false, lifetime), (true, keyed_lifetime)] {
                let oldest = self.store.expire_runs(ago(lifetime), keyed).await?;
                wait = wait.min(until_expiry(oldest, lifetime));
            }
            let oldest = self.store.outbox().expire_deliveries(ago(lifetime)).await?;
            wait = wait.min(until_expiry(oldest, lifetime));
            let span = Duration::try_from_secs_f64(lifetime).unwrap_or(Duration::MAX);
            self.agent.workspaces().expire(span).await;
            // A client task's session goes with its run. So does that of a command, a job or a
            // webhook, if it has no messages.
            let (cron, webhook) = (Platform::Cron.name(), Platform::Webhook.name());
            for source in [ids::EXEC_SOURCE, cron, webhook, CLIENT_TASK_SOURCE] {
                let spent = self.store.idle_sessions(ago(lifetime), Some(source)).await?;
                self.expire_sessions(spent.ids, ago(lifetime)).await?;
            }
        }
        if let Some(lifetime) = policy.sessions {
            let idle = self.store.idle_sessions(ago(lifetime), None).await?;
            self.expire_sessions(idle.ids, ago(lifetime)).await?;
            wait = wait.min(until_expiry(idle.next_activity, lifetime));
        }
        if let Some(lifetime) = policy.audit {
            wait = wait.min(until_expiry(self.store.expire_audit(ago(lifetime)).await?, lifetime));
        }
        self.store.reclaim().await?;
        Ok(wait)
    }

    /// Deletes those that are still idle, and ends their processes. Returns their ids.
    pub(crate) async fn expire_sessions(
        &self,
        ids: Vec<SessionId>,
        before: Time,
    ) -> Result<Vec<SessionId>> {
        let deleted = self.store.expire_sessions(ids, before).await?;
        self.clean_up(deleted.iter().cloned().map(Cleanup::Session).collect()).await?;
        Ok(deleted)
    }
}

/// Late by a hundredth of the lifetime, so that one sweep takes many rather than one each.
fn until_expiry(oldest: Option<Time>, lifetime: f64) -> f64 {
    oldest.map_or(0.0, |oldest| oldest.seconds() - Time::now().seconds()) + lifetime * 1.01
}
