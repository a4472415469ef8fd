//! What a store that daemons can share adds to the interface.

use std::time::Instant;

use async_trait::async_trait;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// Each daemon is a replica, and holds one lease that covers all the runs that it works on.
#[async_trait]
pub trait Replicas: Send + Sync {
    /// A worker holds this for as long as it may have processes.
    fn tenure(&self) -> Tenure;

    /// When this replica's commands must begin to end. Each renewal of the lease moves it.
    fn deadline(&self) -> watch::Receiver<Instant>;

    /// Returns when the live runs may have changed by no operation of this replica.
    async fn until_changed(&self);
}

/// A replica that has lost its lease takes a new one only when every tenure has been dropped.
pub struct Tenure {
    pub(crate) lost: CancellationToken,
    pub(crate) _held: TaskTrackerToken,
}

impl Tenure {
    pub async fn until_lost(&self) {
        self.lost.cancelled().await;
    }
}
