//! The budget of open connections, shared by all listeners.
//!
//! A connection can be evicted unless it is answering a request that had the key. When the budget
//! is spent, the one that has been evictable longest makes room, so strangers and idle clients can
//! neither lock out `/health` nor use up the descriptors that the control socket and runs need.

use std::collections::BTreeMap;
use std::sync::Arc;

use nix::sys::resource::{Resource, getrlimit};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

const MAX_CONNECTIONS: usize = 4096;

pub(super) struct ConnectionLimit {
    most: usize,
    free: Arc<Semaphore>,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    next_ticket: u64,
    /// Oldest first.
    evictable: BTreeMap<u64, CancellationToken>,
    busy: usize,
}

impl Table {
    fn enqueue(&mut self, evicted: &CancellationToken) -> u64 {
        self.next_ticket += 1;
        self.evictable.insert(self.next_ticket, evicted.clone());
        self.next_ticket
    }
}

impl ConnectionLimit {
    /// A budget of at most half of the process's descriptors.
    pub fn for_this_process() -> Arc<Self> {
        let descriptors = getrlimit(Resource::RLIMIT_NOFILE).map_or(1024, |(soft, _)| soft);
        Self::new(usize::try_from(descriptors / 2).unwrap_or(usize::MAX).clamp(16, MAX_CONNECTIONS))
    }

    pub fn new(most: usize) -> Arc<Self> {
        Arc::new(Self { most, free: Arc::new(Semaphore::new(most)), table: Mutex::default() })
    }

    /// Finds room for a new connection. It waits for an evicted one to be closed, since a burst
    /// would otherwise be accepted faster than descriptors come free.
    pub async fn admit(self: &Arc<Self>) -> Arc<Connection> {
        if self.free.available_permits() == 0
            && let Some((_, oldest)) = self.table.lock().evictable.pop_first()
        {
            oldest.cancel();
        }
        let permit = self.free.clone().acquire_owned().await.ok();
        let evicted = CancellationToken::new();
        let ticket = self.table.lock().enqueue(&evicted);
        let usage = Mutex::new(Usage { ticket, busy: 0, has_shown_key: false });
        Arc::new(Connection { limit: self.clone(), evicted, usage, _permit: permit })
    }

    /// An eighth of the budget can never be busy, so that there is always something to evict.
    fn most_busy(&self) -> usize {
        self.most - self.most / 8
    }
}

/// One open connection.
pub(super) struct Connection {
    limit: Arc<ConnectionLimit>,
    evicted: CancellationToken,
    usage: Mutex<Usage>,
    _permit: Option<OwnedSemaphorePermit>,
}

struct Usage {
    ticket: u64,
    /// HTTP/2 has several requests at once.
    busy: usize,
    has_shown_key: bool,
}

impl Connection {
    pub async fn evicted(&self) {
        self.evicted.cancelled().await;
    }

    pub fn has_shown_key(&self) -> bool {
        self.usage.lock().has_shown_key
    }

    /// Protects the connection from eviction, unless too many are protected already.
    pub fn mark_busy(self: &Arc<Self>) -> Option<Busy> {
        let mut table = self.limit.table.lock();
        if table.busy >= self.limit.most_busy() || self.evicted.is_cancelled() {
            return None;
        }
        let mut usage = self.usage.lock();
        table.evictable.remove(&usage.ticket);
        (usage.busy, usage.has_shown_key) = (usage.busy + 1, true);
        table.busy += 1;
        Some(Busy(self.clone()))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.limit.table.lock().evictable.remove(&self.usage.get_mut().ticket);
    }
}

/// A connection that is answering a request that had the key.
pub(super) struct Busy(Arc<Connection>);

impl Busy {
    /// Cancelling it closes the connection all the same.
    pub fn eviction(&self) -> CancellationToken {
        self.0.evicted.clone()
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut table = self.0.limit.table.lock();
        table.busy -= 1;
        let mut usage = self.0.usage.lock();
        usage.busy -= 1;
        if usage.busy == 0 {
            usage.ticket = table.enqueue(&self.0.evicted);
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn admit_at_once(limit: &Arc<ConnectionLimit>) -> Arc<Connection> {
        limit.admit().now_or_never().unwrap()
    }

    fn evicted(open: &[Arc<Connection>]) -> Vec<usize> {
        (0..open.len()).filter(|&index| open[index].evicted.is_cancelled()).collect()
    }

    #[test]
    fn the_oldest_connection_that_is_not_held_makes_room() {
        let limit = ConnectionLimit::new(8);
        let mut open: Vec<_> = (0..8).map(|_| admit_at_once(&limit)).collect();
        let _busy = open[0].mark_busy();
        // Having just been used, this one is now the newest.
        drop(open[1].mark_busy());

        let mut newcomer = Box::pin(limit.admit());
        assert!((&mut newcomer).now_or_never().is_none());
        assert_eq!(evicted(&open), [2]);
        open.remove(2);
        assert!(newcomer.now_or_never().is_some());
    }

    #[test]
    fn a_closed_connection_frees_its_room() {
        let limit = ConnectionLimit::new(8);
        let open: Vec<_> = (0..7).map(|_| admit_at_once(&limit)).collect();
        for _ in 0..20 {
            drop(admit_at_once(&limit).mark_busy());
        }
        assert!(evicted(&open).is_empty());
        assert_eq!(limit.table.lock().evictable.len(), 7);
    }

    #[test]
    fn a_connection_is_held_until_its_last_request_ends() {
        let limit = ConnectionLimit::new(8);
        let connection = admit_at_once(&limit);
        let long = connection.mark_busy();
        drop(connection.mark_busy());
        assert!(limit.table.lock().evictable.is_empty());
        drop(long);
        assert_eq!(limit.table.lock().evictable.len(), 1);
    }

    #[test]
    fn some_room_can_never_be_held() {
        let limit = ConnectionLimit::new(8);
        let busy: Vec<_> = (0..20).filter_map(|_| admit_at_once(&limit).mark_busy()).collect();
        assert_eq!(busy.len(), 7);
    }
}
