//! Runs a profile's secret sources when their settings change.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::fetch::{Fetch, Fetcher};
use super::{Profile, blocking};
use crate::Severity;
use crate::sources::Sources;

/// How long start-up or a command waits for the sources. After that they finish on their own.
const PATIENCE: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_secs(60);
const LAST_RETRY: Duration = Duration::from_secs(3600);

impl Profile {
    /// Starts the sources if their settings have changed, or if `again`.
    pub(crate) fn fetch_secrets(&self, again: bool) -> Fetch {
        let mut fetcher = self.fetcher.lock();
        let sources = Sources::of(&self.snapshot());
        if sources == fetcher.sources && (!again || sources == Sources::default()) {
            return fetcher.fetch.clone();
        }
        let (report, done) = watch::channel(false);
        let (files, snapshots, wanted) =
            (Arc::clone(&self.files), self.subscribe(), sources.clone());
        let task = tokio::spawn(async move {
            let mut pause = FIRST_RETRY;
            loop {
                let snapshot = snapshots.borrow().clone();
                let fetched = wanted.fetch(&snapshot).await;
                let failed =
                    fetched.findings.iter().any(|finding| finding.severity == Severity::Error);
                let mut files = files.clone().lock_owned().await;
                let _ = blocking(move || files.set_fetched(fetched)).await;
                report.send_replace(true);
                if !failed {
                    return;
                }
                tokio::time::sleep(pause).await;
                pause = LAST_RETRY.min(pause * 2);
            }
        });
        let fetch = Fetch(Some((done, tokio::time::Instant::now() + PATIENCE)));
        *fetcher =
            Fetcher { sources, fetch: fetch.clone(), _task: Some(AbortOnDropHandle::new(task)) };
        fetch
    }
}
