//! Events as rows. Pieces of streamed text share a row, and are read back as they came.

use std::sync::Arc;

use hermes_core::{AgentEvent, Event, EventKind, Time};
use serde::{Deserialize, Serialize};

use crate::format::{decode, encode};
use crate::{Result, StoreError};

/// About how much one reader takes at a time.
pub const PAGE_BYTES: usize = 64 << 10;
/// The most pieces in a row, and in a page.
pub const MOST_PIECES: usize = 512;

/// Neighbouring pieces of text, or of reasoning.
#[derive(Serialize, Deserialize)]
struct Pieces {
    is_reasoning: bool,
    text: String,
    /// The bytes of each piece, and the microseconds since the piece before it.
    sizes: Vec<(usize, i64)>,
}

/// Whether it is reasoning, and its text. A long piece gains nothing from sharing a row.
fn piece(event: &Event) -> Option<(bool, &str)> {
    let (is_reasoning, text) = match &event.kind {
        EventKind::Agent(AgentEvent::Text { text }) => (false, text),
        EventKind::Agent(AgentEvent::Reasoning { text }) => (true, text),
        _ => return None,
    };
    (text.len() <= 1024).then_some((is_reasoning, text))
}

impl Pieces {
    fn of(events: &[Arc<Event>]) -> Self {
        let mut pieces = Self { is_reasoning: false, text: String::new(), sizes: Vec::new() };
        let mut before = events[0].timestamp.micros();
        for event in events {
            let (is_reasoning, text) = piece(event).unwrap_or_default();
            let at = event.timestamp.micros();
            pieces.is_reasoning = is_reasoning;
            pieces.text.push_str(text);
            pieces.sizes.push((text.len(), at - std::mem::replace(&mut before, at)));
        }
        pieces
    }

    /// `None` if the sizes do not fit the text.
    fn events(&self, last_seq: u64, start: Time) -> Option<Vec<Event>> {
        let (mut rest, mut at) = (self.text.as_str(), start.micros());
        let first_seq = (last_seq + 1).checked_sub(self.sizes.len() as u64)?;
        let event = |(&(bytes, micros), seq): (&(usize, i64), u64)| {
            let text = rest.get(..bytes)?.to_owned();
            (rest, at) = (&rest[bytes..], at.checked_add(micros)?);
            let event = match self.is_reasoning {
                true => AgentEvent::Reasoning { text },
                false => AgentEvent::Text { text },
            };
            Some(Event { seq, timestamp: Time::from_micros(at), kind: EventKind::Agent(event) })
        };
        self.sizes.iter().zip(first_seq..).map(event).collect()
    }
}

pub struct EventRow {
    /// The number of its last event.
    pub seq: i64,
    pub timestamp: Time,
    pub body: String,
    pub pieces: i64,
}

/// The rows for those of `events` that are numbered `from` or higher.
pub fn pack(events: &[Arc<Event>], from: u64) -> impl Iterator<Item = Result<EventRow>> {
    let new = &events[events.partition_point(|event| event.seq < from)..];
    let share_a_row = |a: &Arc<Event>, b: &Arc<Event>| {
        a.seq + 1 == b.seq && piece(a).zip(piece(b)).is_some_and(|(a, b)| a.0 == b.0)
    };
    new.chunk_by(share_a_row).flat_map(|group| group.chunks(MOST_PIECES)).map(|row| {
        let body = match row {
            [only] => encode(&only.kind)?,
            several => encode(&Pieces::of(several))?,
        };
        let (seq, timestamp) = (row[row.len() - 1].seq as i64, row[0].timestamp);
        Ok(EventRow { seq, timestamp, body, pieces: row.len() as i64 })
    })
}

/// The events in `rows` that are numbered `from` or higher.
pub fn unpack(rows: Vec<EventRow>, run: &str, from: u64) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for EventRow { seq, timestamp, body, pieces } in rows {
        let (seq, what) = (seq as u64, || format!("event {seq} of run {run}"));
        if pieces == 1 {
            events.push(Event { seq, timestamp, kind: decode(&body, what)? });
        } else {
            let all = decode::<Pieces>(&body, what)?.events(seq, timestamp);
            let all = all.ok_or_else(|| StoreError::unreadable(what(), "its sizes are wrong"))?;
            events.extend(all.into_iter().filter(|event| event.seq >= from));
        }
    }
    Ok(events)
}
