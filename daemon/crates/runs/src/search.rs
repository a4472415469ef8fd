//! Finding runs, and reading what is stored of one.

use std::convert::Infallible;
use std::future::pending;
use std::time::Duration;

use hermes_config::keys::api;
use hermes_core::{Event, Message, Run};
use hermes_store::{MessageRange, RunSearch};

use crate::{Result, Runs, UserRuns};

/// How long new runs gather before they are indexed together.
const GATHER: Duration = Duration::from_secs(2);

impl UserRuns {
    /// Newest first, and without their answers.
    pub async fn search(&self, search: RunSearch) -> Result<Vec<Run>> {
        let (owner, everyone) = self.listed();
        // The plain list needs no index, so it does not wait for one that is being built.
        if !everyone || search.text.is_some() || search.source.is_some() || search.status.is_some()
        {
            self.store.index_runs().await?;
        }
        let found = self.store.search_runs(owner, RunSearch { everyone, ..search }).await?;
        Ok(found.into_iter().map(|run| self.shown(run)).collect())
    }

    /// The next page of a run's stored events, from number `from` on. It waits for no new ones.
    pub async fn stored_events(&self, run: &Run, from: u64) -> Result<Vec<Event>> {
        Ok(self.store.events(&self.stored_id(&run.session_id).0, &run.id, from).await?)
    }

    /// What the run was asked, masked. `None` until it has begun, and once its session is deleted.
    pub async fn prompt(&self, run: &Run) -> Result<Option<String>> {
        let (owner, session) = self.stored_id(&run.session_id);
        let start = MessageRange::StartOfRun(run.id.clone());
        let first = self.store.messages(&owner, &session, start).await?.pop().map(|it| it.message);
        let Some(prompt @ Message::User { .. }) = first else { return Ok(None) };
        Ok(Some(self.masker_of(&owner).await?.mask(&prompt.text()).into_owned()))
    }
}

impl Runs {
    /// While the console is on, keeps the index close behind the runs, so that no page waits for it.
    pub(crate) async fn keep_indexing(&self) -> Infallible {
        let (mut settings, mut runs) = (self.profile.subscribe(), self.activity.active.subscribe());
        while settings.wait_for(|snapshot| snapshot.get(&api::CONSOLE)).await.is_ok() {
            tokio::time::sleep(GATHER).await;
            runs.mark_unchanged();
            // The next search tries again, and reports it.
            let _ = self.store.index_runs().await;
            let _ = runs.changed().await;
        }
        pending().await
    }
}
