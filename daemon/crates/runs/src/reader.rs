//! Reading a run's events from any point, while it is live or long after.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use hermes_store::Store;

use crate::live::LiveRun;
use crate::log::Next;
use crate::{Event, EventKind, Reason, Result, Run, Runs};

/// How much one reader takes from the store at a time.
const PAGE_BYTES: usize = 64 << 10;

/// A run's events in order. It ends after [`EventKind::Finished`], or after an error.
pub struct Events(BoxStream<'static, Result<Event>>);

impl Stream for Events {
    type Item = Result<Event>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx)
    }
}

impl Runs {
    /// The run's events from the start, or from the one numbered after `after`.
    pub async fn events(&self, run_id: &str, after: Option<u64>) -> Result<Events> {
        let from = after.map_or(0, |seq| seq.saturating_add(1).min(i64::MAX as u64));
        let live = self.registry.get(run_id);
        let mut reader = Reader::new(self.store.clone(), run_id.to_owned(), live, from);
        if reader.live.is_none() {
            let Run { ending, updated_at, .. } = self.get(run_id).await?;
            // A reader may have seen events that a crash then lost. It must still learn of the end.
            reader.fallback =
                ending.filter(|ending| ending.reason == Reason::Crash).map(|ending| Event {
                    seq: from,
                    timestamp: updated_at,
                    kind: EventKind::Finished(ending),
                });
        }
        Ok(reader.into_events())
    }

    /// The events for the caller that submitted `live`.
    pub(crate) fn events_for_caller(&self, live: Arc<LiveRun>) -> Events {
        let mut reader = Reader::new(self.store.clone(), live.id.clone(), Some(live), 0);
        reader.is_caller = true;
        reader.into_events()
    }
}

struct Reader {
    store: Store,
    run_id: String,
    live: Option<Arc<LiveRun>>,
    position: u64,
    page: VecDeque<Event>,
    /// Sent if the events run out before a last one.
    fallback: Option<Event>,
    is_caller: bool,
}

impl Reader {
    fn new(store: Store, run_id: String, live: Option<Arc<LiveRun>>, position: u64) -> Self {
        Self {
            store,
            run_id,
            live,
            position,
            page: VecDeque::new(),
            fallback: None,
            is_caller: false,
        }
    }

    fn into_events(self) -> Events {
        let events = stream::unfold(Some(self), |reader| async {
            let mut reader = reader?;
            let item = reader.next().await.transpose()?;
            let is_last = matches!(item, Err(_) | Ok(Event { kind: EventKind::Finished(_), .. }));
            Some((item, (!is_last).then_some(reader)))
        });
        Events(events.fuse().boxed())
    }

    async fn next(&mut self) -> Result<Option<Event>> {
        let event = loop {
            if let Some(event) = self.page.pop_front() {
                break event;
            }
            let Some(live) = self.live.clone() else {
                if self.read_page(u64::MAX).await? {
                    continue;
                }
                return Ok(self.fallback.take());
            };
            match live.log.next(self.position).await {
                Next::Event(event) => break Event::clone(&event),
                Next::StoredBelow(first) if !self.read_page(first).await? => self.position = first,
                Next::StoredBelow(_) => {}
                Next::End => return Ok(None),
            }
        };
        self.position = event.seq + 1;
        self.move_caller(Some(self.position));
        Ok(Some(event))
    }

    /// Returns whether the store has any event from here to `below`.
    async fn read_page(&mut self, below: u64) -> Result<bool> {
        let (run_id, from) = (self.run_id.clone(), self.position as i64);
        let records = self.store.read(move |db| db.events(&run_id, from, PAGE_BYTES)).await?;
        let wanted = records.iter().take_while(|record| (record.seq as u64) < below);
        self.page = wanted.map(Event::from_record).collect::<Result<_>>()?;
        Ok(!self.page.is_empty())
    }

    fn move_caller(&self, to: Option<u64>) {
        if let Some(live) = self.live.as_ref().filter(|_| self.is_caller) {
            live.log.move_caller(to);
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.move_caller(None);
    }
}
