//! Working beside other daemons: following what they store, and asking them to end processes.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::join_all;
use hermes_core::{Principal, RunId};
use hermes_store::{Changes, Cleanup, Counts, Replica, Replicas};

use crate::{Result, Runs};

const CLEANUPS_AT_ONCE: usize = 32;

impl Runs {
    /// The daemons that share the store; none if it cannot be shared.
    pub async fn replicas(&self) -> Result<Vec<Replica>> {
        let Some(replicas) = self.store.replicas() else { return Ok(Vec::new()) };
        Ok(replicas.list().await?)
    }

    /// Counts the live runs that no other daemon will see to.
    pub(crate) fn own_counts(&self) -> Counts {
        self.store.replicas().map_or_else(|| self.store.counts(), Replicas::own_counts)
    }

    /// Ends processes here before it returns, and on the other replicas soon after.
    pub(crate) async fn clean_up(&self, cleanups: Vec<Cleanup>) -> Result<()> {
        self.clean_up_all_here(&cleanups).await;
        match self.store.replicas() {
            Some(replicas) if !cleanups.is_empty() => Ok(replicas.ask_others(cleanups).await?),
            _ => Ok(()),
        }
    }

    /// Each may wait for processes to end, and one at a time falls behind a busy daemon.
    async fn clean_up_all_here(&self, cleanups: &[Cleanup]) {
        for some in cleanups.chunks(CLEANUPS_AT_ONCE) {
            join_all(some.iter().map(|cleanup| self.clean_up_here(cleanup))).await;
        }
    }

    async fn clean_up_here(&self, cleanup: &Cleanup) {
        match cleanup {
            Cleanup::Run(id) => self.agent.release_run(id).await,
            Cleanup::Session(id) => self.agent.end_session(id).await,
            Cleanup::BackgroundJobs => self.release_runs(self.runs_with_jobs(None)).await,
            Cleanup::JobsOfUser(user) => self.release_runs(self.runs_with_jobs(Some(user))).await,
            Cleanup::JobsOfKey(key) => {
                match self.store.accounts().started_with(key, self.runs_with_jobs(None)).await {
                    Ok(runs) => self.release_runs(runs).await,
                    Err(error) => tracing::warn!(key, "the key's jobs were not ended: {error}"),
                }
            }
        }
    }

    /// The run of each background job here, of one user or of all.
    pub(crate) fn runs_with_jobs(&self, user: Option<&Principal>) -> Vec<RunId> {
        let jobs = self.agent.sandboxes().background_jobs().into_iter();
        let chosen = jobs.filter(|job| user.is_none_or(|user| job.session_id.owner() == *user));
        chosen.map(|job| job.run_id).collect()
    }

    async fn release_runs(&self, runs: Vec<RunId>) {
        join_all(runs.iter().map(|id| self.agent.release_run(id))).await;
    }

    /// Runs until the profile halts.
    pub(crate) fn start_following(self: &Arc<Self>) {
        let Some(replicas) = self.store.replicas() else { return };
        self.agent.sandboxes().end_commands_at(replicas.deadline());
        let runs = self.clone();
        tokio::spawn(self.halt.clone().run_until_cancelled_owned(async move {
            let Some(replicas) = runs.store.replicas() else { return };
            let hand_over = async {
                runs.activity.draining.cancelled().await;
                // If this fails, the others take over when the store is closed or the lease ends.
                let _ = replicas.hand_over().await;
                runs.reschedule();
            };
            tokio::join!(hand_over, runs.keep_following(replicas));
        }));
    }

    async fn keep_following(self: &Arc<Self>, replicas: &dyn Replicas) {
        loop {
            replicas.until_changed().await;
            self.keyring.follow().await;
            let held = [self.logs.held(), self.registry.with_unstored(), self.agent.parked_runs()];
            let followed = BTreeSet::from_iter(held.into_iter().flatten()).into_iter().map(|id| {
                let known = self.registry.working(&id).map_or(u64::MAX, |live| live.revision());
                (id, known)
            });
            // The store reports a database that is away.
            if let Ok(changes) = replicas.changes(followed.collect()).await {
                self.follow(changes);
            }
        }
    }

    fn follow(self: &Arc<Self>, Changes { runs, cleanups, undos }: Changes) {
        undos.into_iter().for_each(|(sender, message)| self.receive_undo(sender, message));
        for change in runs {
            if let Some(live) = self.registry.working(&change.id) {
                live.log.note_watched(change.is_watched);
                change.inbox.into_iter().for_each(|inbox| live.receive(inbox));
                continue;
            }
            self.logs.of(&change.id).catch_up(change.next_seq, change.has_ended);
            if change.has_ended {
                self.registry.forget(&change.id);
                self.agent.let_go(&change.id);
            }
        }
        if !cleanups.is_empty() {
            let runs = self.clone();
            tokio::spawn(async move { runs.clean_up_all_here(&cleanups).await });
        }
        self.reschedule();
    }
}
