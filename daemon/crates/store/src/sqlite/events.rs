//! A run's numbered events.

use std::sync::Arc;

use hermes_core::{Event, Principal};
use rusqlite::params;

use super::db::{Db, time};
use crate::Result;
use crate::rows::events::{EventRow, MOST_PIECES, PAGE_BYTES, pack, unpack};

impl Db<'_> {
    /// Events that are already stored are left as they are.
    pub(super) fn append_events(&self, run: i64, events: &[Arc<Event>]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        let sql = "SELECT coalesce(max(seq) + 1, 0) FROM events WHERE run = ?";
        let next = self.first(sql, [run], |row| row.get::<_, i64>(0))?.unwrap_or_default() as u64;
        for row in pack(events, next) {
            let EventRow { seq, timestamp, body, pieces } = row?;
            let sql =
                "INSERT INTO events (run, seq, timestamp, body, pieces) VALUES (?, ?, ?, ?, ?)";
            self.execute(sql, params![run, seq, timestamp.seconds(), body, pieces])?;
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
                let (seq, timestamp) = (row.get(0)?, time(row, 1)?);
                page.push(EventRow { seq, timestamp, body: body.to_owned(), pieces });
            }
            Ok(page)
        })?;
        unpack(rows, run, from)
    }
}
