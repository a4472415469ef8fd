//! A run's numbered events. Pieces of streamed text share a row, and are read back as they came.

use std::sync::Arc;

use hermes_core::{AgentEvent, Event, EventKind, Principal, Time};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::db::{Db, time};
use crate::format::{decode, encode};
use crate::{Result, StoreError};

/// About how much one reader takes at a time.
const PAGE_BYTES: usize = 64 << 10;
/// The most pieces in a row, and in a page.
const MOST_PIECES: usize = 512;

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

impl Db<'_> {
    /// Events that are already stored are left as they are.
    pub(super) fn append_events(&self, run: i64, events: &[Arc<Event>]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let sql = "SELECT coalesce(max(seq) + 1, 0) FROM events WHERE run = ?";
        let next = self.first(sql, [run], |row| row.get::<_, i64>(0))?.unwrap_or_default() as u64;
        let new = &events[events.partition_point(|event| event.seq < next)..];
        let share_a_row = |a: &Arc<Event>, b: &Arc<Event>| {
            a.seq + 1 == b.seq && piece(a).zip(piece(b)).is_some_and(|(a, b)| a.0 == b.0)
        };
        for row in new.chunk_by(share_a_row).flat_map(|group| group.chunks(MOST_PIECES)) {
            let body = match row {
                [only] => encode(&only.kind)?,
                several => encode(&Pieces::of(several))?,
            };
            let (seq, at) = (row[row.len() - 1].seq as i64, row[0].timestamp.seconds());
            let sql =
                "INSERT INTO events (run, seq, timestamp, body, pieces) VALUES (?, ?, ?, ?, ?)";
            self.execute(sql, params![run, seq, at, body, row.len() as i64])?;
        }
        Ok(())
    }

    pub fn events(&self, owner: &Principal, run: &str, from: u64) -> Result<Vec<Event>> {
        let sql = "SELECT seq, timestamp, body, pieces FROM events
                   WHERE run = (SELECT number FROM runs WHERE principal = ? AND id = ?) AND seq >= ?
                   ORDER BY seq";
        let rows = self.with(sql, |statement| {
            let from = i64::try_from(from).unwrap_or(i64::MAX);
            let mut rows = statement.query(params![owner.as_str(), run, from])?;
            let (mut page, mut bytes, mut count) = (Vec::new(), 0, 0);
            while count < MOST_PIECES as i64
                && let Some(row) = rows.next()?
            {
                let (body, pieces) = (row.get_ref(2)?.as_str().unwrap_or_default(), row.get(3)?);
                (bytes, count) = (bytes + body.len(), i64::saturating_add(count, pieces));
                // A reader that has stalled must not hold a large event that it has not reached.
                if bytes > PAGE_BYTES && !page.is_empty() {
                    break;
                }
                page.push((row.get::<_, i64>(0)? as u64, time(row, 1)?, body.to_owned(), pieces));
            }
            Ok(page)
        })?;
        let mut events = Vec::new();
        for (seq, timestamp, body, pieces) in rows {
            let what = || format!("event {seq} of run {run}");
            if pieces == 1 {
                events.push(Event { seq, timestamp, kind: decode(&body, what)? });
            } else {
                let all = decode::<Pieces>(&body, what)?.events(seq, timestamp);
                let all =
                    all.ok_or_else(|| StoreError::unreadable(what(), "its sizes are wrong"))?;
                events.extend(all.into_iter().filter(|event| event.seq >= from));
            }
        }
        Ok(events)
    }
}
