//! The memory budget that request bodies and replies share, across all listeners.
//!
//! An upload reserves its share before it is read, and waits if there is none. A reply is counted
//! once it is made, and reads of stored data wait while the budget is spent. Whoever waits takes
//! the memory of clients that have stalled.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;
const LIMIT: usize = 128 * MIB;
/// A body or a piece of a reply up to this size is part of its connection's own cost.
pub(super) const FREE_BYTES: usize = 16 * KIB;
/// A client has stalled if it has not moved this much in [`STALL`].
pub(super) const PROGRESS_BYTES: usize = 64 * KIB;
const STALL: Duration = Duration::from_secs(2);
const RECHECK: Duration = Duration::from_millis(250);
/// A body is held as bytes or JSON, as messages, and as rows on their way to the store.
const COPIES_OF_A_BODY: usize = 3;
/// The largest body of each queue, and how full it may make the budget. Smaller bodies neither
/// wait behind larger ones nor lose their room to them.
const QUEUES: [(usize, usize); 3] =
    [(64 * KIB, LIMIT - 16 * MIB), (MIB, LIMIT - 24 * MIB), (usize::MAX, LIMIT - 32 * MIB)];
/// How many bodies are parsed, and how many replies are read from the store, at one time. That
/// work takes memory that is not counted yet.
const AT_ONCE: usize = 2;

pub(super) struct Budget {
    ledger: Mutex<Ledger>,
    freed: Notify,
    queues: [tokio::sync::Mutex<()>; QUEUES.len()],
    parsers: Arc<Semaphore>,
    readers: Arc<Semaphore>,
}

#[derive(Default)]
struct Ledger {
    used: usize,
    next_id: u64,
    /// Oldest first.
    entries: BTreeMap<u64, Entry>,
}

struct Entry {
    bytes: usize,
    /// `None` while it is the server that is working, not the client.
    progressed: Option<Instant>,
    revoked: CancellationToken,
}

impl Ledger {
    /// Revokes stalled leases until no more than `most` bytes will remain in use.
    fn revoke_down_to(&self, most: usize) {
        let mut excess = self.used.saturating_sub(most);
        for entry in self.entries.values() {
            if excess == 0 {
                break;
            }
            if entry.progressed.is_some_and(|at| at.elapsed() >= STALL) {
                entry.revoked.cancel();
                excess = excess.saturating_sub(entry.bytes);
            }
        }
    }
}

impl Budget {
    pub fn new() -> Arc<Self> {
        let permits = || Arc::new(Semaphore::new(AT_ONCE));
        let (ledger, freed, queues) = Default::default();
        Arc::new(Self { ledger, freed, queues, parsers: permits(), readers: permits() })
    }

    /// Waits for room for a request body. `revoked` is cancelled if its sender loses that room.
    pub async fn reserve(self: &Arc<Self>, body: usize, revoked: CancellationToken) -> Lease {
        let queue = QUEUES.iter().take_while(|(largest, _)| body > *largest).count();
        let bytes = body * COPIES_OF_A_BODY;
        let _first_in_queue = self.queues[queue].lock().await;
        self.fall_to(QUEUES[queue].1.saturating_sub(bytes)).await;
        self.count(bytes, revoked)
    }

    /// Counts memory that is in use already.
    pub fn count(self: &Arc<Self>, bytes: usize, revoked: CancellationToken) -> Lease {
        let mut ledger = self.ledger.lock();
        ledger.used += bytes;
        ledger.revoke_down_to(LIMIT);
        ledger.next_id += 1;
        let id = ledger.next_id;
        ledger.entries.insert(id, Entry { bytes, progressed: Some(Instant::now()), revoked });
        Lease { budget: self.clone(), id }
    }

    pub fn is_spent(&self) -> bool {
        self.ledger.lock().used > LIMIT
    }

    /// Waits until the budget is not spent.
    pub async fn room(&self) {
        self.fall_to(LIMIT).await;
    }

    pub async fn parse_permit(&self) -> Option<OwnedSemaphorePermit> {
        self.parsers.clone().acquire_owned().await.ok()
    }

    /// To be held while a reply of unknown size is read from the store.
    pub async fn read_permit(&self) -> Option<OwnedSemaphorePermit> {
        let permit = self.readers.clone().acquire_owned().await.ok();
        self.room().await;
        permit
    }

    async fn fall_to(&self, most: usize) {
        loop {
            let freed = self.freed.notified();
            {
                let ledger = self.ledger.lock();
                if ledger.used <= most {
                    return;
                }
                ledger.revoke_down_to(most);
            }
            let _ = timeout(RECHECK, freed).await;
        }
    }
}

/// A share of the budget, which is given back when this is dropped.
pub(super) struct Lease {
    budget: Arc<Budget>,
    id: u64,
}

impl Lease {
    /// The client has moved another [`PROGRESS_BYTES`].
    pub fn renew(&self) {
        self.set_progress(Some(Instant::now()));
    }

    /// The client has done its part, so the lease can no longer be revoked.
    pub fn keep(&self) {
        self.set_progress(None);
    }

    fn set_progress(&self, progressed: Option<Instant>) {
        if let Some(entry) = self.budget.ledger.lock().entries.get_mut(&self.id) {
            entry.progressed = progressed;
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut ledger = self.budget.ledger.lock();
        ledger.used -= ledger.entries.remove(&self.id).map_or(0, |entry| entry.bytes);
        self.budget.freed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    fn stall(lease: &Lease) {
        lease.set_progress(Some(Instant::now() - STALL));
    }

    #[tokio::test]
    async fn small_bodies_pass_large_ones_and_only_the_stalled_lose_their_room() {
        let budget = Budget::new();
        let tokens: [CancellationToken; 3] = Default::default();
        let reserve = |bytes, token: &CancellationToken| budget.reserve(bytes, token.clone());
        let leases = tokens.each_ref().map(|it| reserve(10 * MIB, it).now_or_never().unwrap());
        leases.iter().for_each(stall);
        let [moving, parsing, stalled] = leases;
        moving.renew();
        parsing.keep();

        let other = CancellationToken::new();
        let mut waiting = Box::pin(reserve(10 * MIB, &other));
        assert!((&mut waiting).now_or_never().is_none());
        assert!(reserve(MIB, &other).now_or_never().is_some());
        assert_eq!(tokens.each_ref().map(|token| token.is_cancelled()), [false, false, true]);
        drop(stalled);
        assert!(waiting.now_or_never().is_some());
    }

    #[tokio::test]
    async fn reads_wait_while_replies_have_spent_the_budget() {
        let (budget, revoked) = (Budget::new(), CancellationToken::new());
        let reply = budget.count(LIMIT + 1, revoked.clone());
        assert!(budget.read_permit().now_or_never().is_none() && !revoked.is_cancelled());
        stall(&reply);
        assert!(budget.read_permit().now_or_never().is_none() && revoked.is_cancelled());
        drop(reply);
        assert!(budget.read_permit().now_or_never().is_some());
    }
}
