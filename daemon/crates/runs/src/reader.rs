//! Reading a run's events from any point, while it is live or long after.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use hermes_core::{Event, EventKind, Principal, RunId};
use hermes_store::Store;

use crate::Result;
use crate::log::{EventLog, Next};

/// A run's events in order. It ends after [`EventKind::Finished`] or an error, and without either
/// if the daemon leaves the run to the next one.
pub struct Events(BoxStream<'static, Result<Event>>);

impl Stream for Events {
    type Item = Result<Event>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.0.poll_next_unpin(cx)
    }
}

pub(crate) struct Reader {
    store: Arc<dyn Store>,
    owner: Principal,
    run_id: RunId,
    /// `None` for a run that had ended when the reading began.
    log: Option<Arc<EventLog>>,
    position: u64,
    page: VecDeque<Event>,
    /// Sent if the events run out before a last one.
    fallback: Option<Event>,
    is_caller: bool,
}

impl Reader {
    pub fn new(
        store: Arc<dyn Store>,
        owner: Principal,
        run_id: RunId,
        log: Option<Arc<EventLog>>,
        from: u64,
    ) -> Self {
        let page = VecDeque::new();
        Self { store, owner, run_id, log, position: from, page, fallback: None, is_caller: false }
    }

    /// The reader for whom a command's output waits.
    pub fn of_caller(mut self) -> Self {
        self.is_caller = true;
        self.move_caller(Some(self.position));
        self
    }

    pub fn ending_with(mut self, last: Option<Event>) -> Self {
        self.fallback = last;
        self
    }

    pub fn into_events(self) -> Events {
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
            let log = self.log.clone();
            if log.as_ref().is_none_or(|log| !log.has_begun()) && self.read_page(u64::MAX).await? {
                continue;
            }
            let Some(log) = log else { return Ok(self.fallback.take()) };
            match log.next(self.position).await {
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
        let events = self.store.events(&self.owner, &self.run_id, self.position).await?;
        self.page = events.into_iter().take_while(|event| event.seq < below).collect();
        Ok(!self.page.is_empty())
    }

    fn move_caller(&self, to: Option<u64>) {
        if let Some(log) = self.log.as_ref().filter(|_| self.is_caller) {
            log.move_caller(to);
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.move_caller(None);
    }
}
