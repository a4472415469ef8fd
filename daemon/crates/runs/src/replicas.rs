//! Following what happens in a shared store by no operation of this daemon.

use std::convert::Infallible;
use std::future::pending;

use crate::Runs;

impl Runs {
    pub(crate) async fn keep_following(&self) -> Infallible {
        let Some(replicas) = self.store.replicas() else { return pending().await };
        loop {
            replicas.until_changed().await;
            self.reschedule();
        }
    }
}
