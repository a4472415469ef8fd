//! One home's files, and the snapshots that come from them.

mod commands;
mod fetch;
mod files;
mod secrets;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

pub use commands::ConfigText;
pub(crate) use files::Files;

use crate::layers::Layers;
use crate::watch::Activity;
use crate::{Environment, Error, Live, Result, Snapshot};

/// How long a reader waits for a save that is under way: a little over a blank file's grace.
const READ_PATIENCE: Duration = Duration::from_millis(1200);
const RECHECK: Duration = Duration::from_millis(20);

pub struct Profile {
    name: String,
    home: PathBuf,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    /// Every read and write of the files goes through this lock, one at a time.
    files: Arc<tokio::sync::Mutex<Files>>,
    fetcher: parking_lot::Mutex<fetch::Fetcher>,
}

impl Profile {
    /// Reads the files, so it blocks.
    pub(crate) fn load(layers: Layers, activity: Arc<Activity>) -> Self {
        let (name, home) = (layers.profile.clone(), layers.home.clone());
        let files = Files::load(layers, activity);
        let snapshots = files.subscribe();
        Self { name, home, snapshots, files: Arc::new(files.into()), fetcher: Default::default() }
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    pub fn subscribe(&self) -> watch::Receiver<Arc<Snapshot>> {
        let mut snapshots = self.snapshots.clone();
        snapshots.mark_unchanged();
        snapshots
    }

    /// Follows the snapshots. A caller's environment takes the place of the inherited one.
    pub fn live(&self, caller_environment: Option<Environment>) -> Live {
        Live::new(self.subscribe(), caller_environment)
    }

    /// Takes in any hand edit that the watcher has not brought yet.
    pub async fn refresh(&self) {
        self.settle(READ_PATIENCE).await;
        self.fetch_secrets(false).finished().await;
    }

    /// Reads everything again, the secret sources too.
    pub(crate) async fn reload(&self) {
        let _ = self.with_files(Files::reload_credentials).await;
        self.settle(READ_PATIENCE).await;
        self.fetch_secrets(true).finished().await;
    }

    /// Applies what is on disk. Says when to look again, if no event will tell.
    pub(crate) async fn sync(&self) -> Option<Duration> {
        self.with_files(Files::watch).await.ok().flatten()
    }

    async fn settle(&self, patience: Duration) {
        let deadline = Instant::now() + patience;
        while matches!(self.with_files(Files::sync).await, Ok(Some(_))) && Instant::now() < deadline
        {
            tokio::time::sleep(RECHECK).await;
        }
    }

    async fn with_files<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Files) -> T + Send + 'static,
    ) -> Result<T> {
        let mut files = self.files.clone().lock_owned().await;
        blocking(move || work(&mut files)).await
    }
}

pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Error::Refused(format!("The operation did not finish: {error}")))
}
