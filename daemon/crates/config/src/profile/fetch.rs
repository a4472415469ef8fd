//! The state of a profile's secret sources.

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use crate::sources::Sources;

#[derive(Default)]
pub(super) struct Fetcher {
    pub(super) sources: Sources,
    pub(super) fetch: Fetch,
    pub(super) _task: Option<AbortOnDropHandle<()>>,
}

/// A fetch that may be under way, and until when it is waited for.
#[derive(Clone, Default)]
pub(crate) struct Fetch(pub(super) Option<(watch::Receiver<bool>, tokio::time::Instant)>);

impl Fetch {
    pub async fn finished(self) {
        if let Some((mut done, deadline)) = self.0 {
            let _ = tokio::time::timeout_at(deadline, done.wait_for(|done| *done)).await;
        }
    }
}
