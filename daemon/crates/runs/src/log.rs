//! A live run's events. Memory holds only the newest and those not yet stored; a reader that has
//! fallen further behind reads the store, so no reader can hold up a run or make it grow.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use hermes_agent::AgentEvent;
use hermes_store::{EventRecord, Store};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::{Event, EventKind, Result};

/// Stored events kept in memory for readers that keep up.
const WINDOW_BYTES: usize = 16 << 10;
/// With more than this in memory, the run waits before it produces more.
const HIGH_WATER_BYTES: usize = 1 << 20;
/// How much of a command run's output is stored.
const STORED_OUTPUT_BYTES: usize = 4 << 20;
/// Events gather this long before they are stored, so a short run needs only its final commit.
const GATHER: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);

pub(crate) struct EventLog(watch::Sender<Tail>);

#[derive(Default)]
struct Tail {
    entries: VecDeque<Entry>,
    bytes: usize,
    next_seq: u64,
    /// Every event below this number that is to be stored has been.
    stored_below: u64,
    /// The next event that the run's own caller will read, while there is one.
    caller_at: Option<u64>,
    output_bytes: usize,
    store_is_failing: bool,
    ended: bool,
}

struct Entry {
    event: Arc<Event>,
    bytes: usize,
    /// `None` once stored, and for output past the limit, which never is.
    record: Option<EventRecord>,
    is_transient: bool,
}

/// What a reader finds at its position.
pub(crate) enum Next {
    Event(Arc<Event>),
    /// Memory starts at this number; what comes before is in the store.
    StoredBelow(u64),
    End,
}

impl Tail {
    fn push(&mut self, kind: EventKind, timestamp: f64) {
        let mut transient_bytes = None;
        if let EventKind::Agent(AgentEvent::Output { text }) = &kind {
            let was_within = self.output_bytes <= STORED_OUTPUT_BYTES;
            self.output_bytes = self.output_bytes.saturating_add(text.len());
            if self.output_bytes > STORED_OUTPUT_BYTES {
                transient_bytes = Some(text.len());
                if was_within {
                    let text =
                        "output past the first 4 MiB goes to the caller and is not stored".into();
                    let notice = AgentEvent::Status { kind: "output_not_stored".into(), text };
                    self.push(EventKind::Agent(notice), timestamp);
                }
            }
        }
        self.ended = matches!(kind, EventKind::Finished(_));
        let event = Event { seq: self.next_seq, timestamp, kind };
        let record = transient_bytes.is_none().then(|| event.to_record().ok()).flatten();
        let content = record.as_ref().map(|record| record.body.len()).or(transient_bytes);
        let bytes = content.unwrap_or_default() + size_of::<Event>();
        let is_transient = transient_bytes.is_some();
        self.entries.push_back(Entry { event: Arc::new(event), bytes, record, is_transient });
        self.bytes += bytes;
        self.next_seq += 1;
    }

    /// Returns whether anything was dropped.
    fn trim(&mut self) -> bool {
        let before = self.bytes;
        while self.bytes > WINDOW_BYTES
            && let Some(Entry { event, bytes, is_transient, .. }) = self.entries.front()
            && event.seq < self.stored_below
            && !(*is_transient && self.caller_at.is_some_and(|at| at <= event.seq))
        {
            self.bytes -= bytes;
            self.entries.pop_front();
        }
        self.bytes < before
    }

    fn first_seq(&self) -> u64 {
        self.next_seq - self.entries.len() as u64
    }
}

impl EventLog {
    /// The caller counts as reading from the start, until [`EventLog::move_caller`] says otherwise.
    pub fn new() -> Self {
        Self(watch::Sender::new(Tail { caller_at: Some(0), ..Tail::default() }))
    }

    /// Nothing is added after [`EventKind::Finished`].
    pub fn push(&self, kind: EventKind, timestamp: f64) {
        self.0.send_if_modified(|tail| {
            let is_open = !tail.ended;
            if is_open {
                tail.push(kind, timestamp);
            }
            is_open
        });
    }

    pub fn next_seq(&self) -> u64 {
        self.0.borrow().next_seq
    }

    /// Waits for event `seq`.
    pub async fn next(&self, seq: u64) -> Next {
        self.until(|tail| seq < tail.next_seq || tail.ended).await;
        let tail = self.0.borrow();
        match seq.checked_sub(tail.first_seq()) {
            None => Next::StoredBelow(tail.first_seq()),
            Some(index) => {
                match usize::try_from(index).ok().and_then(|index| tail.entries.get(index)) {
                    Some(entry) => Next::Event(entry.event.clone()),
                    None => Next::End,
                }
            }
        }
    }

    /// Output that is not stored waits for the caller, as it would in a pipe.
    pub fn move_caller(&self, to: Option<u64>) {
        self.0.send_if_modified(|tail| {
            tail.caller_at = to;
            tail.trim()
        });
    }

    /// Waits until memory has room for more.
    pub async fn has_room(&self) {
        // While the store fails, a turn is about to fail too and a command's output is capped.
        let is_excused =
            |tail: &Tail| tail.store_is_failing && tail.output_bytes <= STORED_OUTPUT_BYTES;
        self.until(|tail| tail.bytes <= HIGH_WATER_BYTES || is_excused(tail)).await;
    }

    pub async fn ended(&self) {
        self.until(|tail| tail.ended).await;
    }

    /// The events still to be stored.
    pub fn unstored(&self) -> Vec<EventRecord> {
        self.0.borrow().entries.iter().filter_map(|entry| entry.record.clone()).collect()
    }

    /// Stores events as they come; never returns. Dropping it in mid-write loses nothing.
    pub async fn keep_storing(&self, store: &Store, run_id: &str) -> std::convert::Infallible {
        loop {
            self.until(|tail| tail.stored_below < tail.next_seq).await;
            let _ = timeout(GATHER, self.until(|tail| tail.bytes > HIGH_WATER_BYTES / 4)).await;
            if self.store_unstored(store, run_id).await.is_err() {
                self.0.send_modify(|tail| tail.store_is_failing = true);
                sleep(RETRY).await;
            }
        }
    }

    async fn store_unstored(&self, store: &Store, run_id: &str) -> Result<()> {
        let below = self.next_seq();
        let (records, run_id) = (self.unstored(), run_id.to_owned());
        if !records.is_empty() {
            store.write(move |db| db.append_events(&run_id, &records)).await?;
        }
        self.0.send_modify(|tail| {
            let stored = tail.entries.iter_mut().take_while(|entry| entry.event.seq < below);
            stored.for_each(|entry| entry.record = None);
            tail.stored_below = below;
            tail.store_is_failing = false;
            tail.trim();
        });
        Ok(())
    }

    async fn until(&self, condition: impl FnMut(&Tail) -> bool) {
        // The sender is `self`, so the wait cannot fail.
        let _ = self.0.subscribe().wait_for(condition).await;
    }
}
