//! One profile's runs and sessions.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hermes_agent::Agent;
use hermes_config::{Config, Profile, keys};
use hermes_store::{JournalMode, Store};
use tokio_util::sync::CancellationToken;

use crate::metrics::Metrics;
use crate::registry::Registry;
use crate::runtime::Shared;
use crate::{Result, recovery};

/// Long enough for a run's grace at shutdown and for its processes to be ended.
const SETTLE_LIMIT: Duration = Duration::from_secs(8);

/// Everything that a door can do in one profile.
pub struct Runs {
    pub(crate) profile: Arc<Profile>,
    pub(crate) store: Store,
    pub(crate) agent: Arc<Agent>,
    pub(crate) registry: Registry,
    pub(crate) metrics: Arc<Metrics>,
    pub(crate) shared: Arc<Shared>,
    /// Interrupts its runs: the daemon is stopping, or the profile is going.
    pub(crate) halt: CancellationToken,
}

impl Runs {
    pub(crate) async fn open(
        config: &Config,
        profile: Arc<Profile>,
        shared: Arc<Shared>,
    ) -> Result<Arc<Self>> {
        let mode = match profile.snapshot().get(&keys::storage::JOURNAL_MODE) {
            keys::storage::JournalMode::Wal => JournalMode::Wal,
            keys::storage::JournalMode::Delete => JournalMode::Delete,
            keys::storage::JournalMode::Auto => JournalMode::Auto,
        };
        let store = Store::open(profile.home(), mode).await?;
        if !store.read(|db| db.unfinished_runs()).await?.is_empty() {
            for run_id in store.write(recovery::recover).await? {
                tracing::warn!(run_id, profile = %profile.name(), "run interrupted: hermesd died before it ended");
            }
        }
        let runs = Arc::new(Self {
            agent: Agent::new(profile.clone(), store.clone()),
            registry: Registry::default(),
            metrics: Arc::default(),
            halt: shared.halt.child_token(),
            profile,
            store,
            shared,
        });
        tokio::spawn(runs.clone().keep_up(config.clone()));
        Ok(runs)
    }

    pub fn profile(&self) -> &Arc<Profile> {
        &self.profile
    }

    /// The way to the profile's skills, toolsets and models.
    pub fn agent(&self) -> &Arc<Agent> {
        &self.agent
    }

    /// Writes a consistent copy of the database to a new, owner-only file, while runs go on.
    pub async fn backup_database(&self, destination: PathBuf) -> Result<()> {
        Ok(self.store.backup(destination).await?)
    }

    /// Applies retention until the daemon stops, or the profile is removed from under it.
    async fn keep_up(self: Arc<Self>, config: Config) {
        let mut profiles = config.profiles();
        let removed = async {
            let gone =
                profiles.wait_for(|all| !all.values().any(|it| Arc::ptr_eq(it, &self.profile)));
            gone.await.is_ok()
        };
        let is_removed = tokio::select! {
            never = self.keep_retention() => match never {},
            () = self.halt.cancelled() => false,
            is_removed = removed => is_removed,
        };
        if is_removed {
            self.interrupt().await;
            self.store.close().await;
        }
    }

    /// Marks the live runs as interrupted, and ends every process of the profile.
    pub(crate) async fn interrupt(&self) {
        self.halt.cancel();
        let settled = async {
            // Admissions that are already queued at the store come out before this read.
            let _ = self.store.read(|_| Result::<()>::Ok(())).await;
            for live in self.registry.unsettled() {
                live.log.ended().await;
            }
        };
        if tokio::time::timeout(SETTLE_LIMIT, settled).await.is_err() {
            tracing::warn!(profile = %self.profile.name(), "some runs did not settle; the next start marks them");
        }
        self.agent.shutdown().await;
    }
}
