//! A run's numbered events.

use std::sync::Arc;

use hermes_core::{Event, Principal};

use super::db::Db;
use super::live::LiveRow;
use super::values::{Row, params};
use crate::Result;
use crate::rows::events::{EventRow, MOST_PIECES, PAGE_BYTES, pack, unpack};

impl Db {
    /// Events that are already stored are left as they are.
    pub async fn append_events(&self, run: &LiveRow, events: &[Arc<Event>]) -> Result<()> {
        let rows = pack(events, run.next_seq).collect::<Result<Vec<_>>>()?;
        let Some(last) = rows.last() else { return Ok(()) };
        let sql = "WITH added AS (
                     INSERT INTO hermesd.events (run, seq, timestamp, body, pieces)
                     SELECT $1, * FROM unnest($3, $4, $5, $6))
                   UPDATE hermesd.live_runs SET next_seq = $2 + 1 WHERE run = $1";
        let values = params![
            run.number, last.seq;
            rows.iter().map(|row| row.seq),
            rows.iter().map(|row| row.timestamp),
            rows.iter().map(|row| &row.body),
            rows.iter().map(|row| row.pieces),
        ];
        self.execute(sql, values).await
    }

    pub async fn events(&self, owner: &Principal, run: &str, from: u64) -> Result<Vec<Event>> {
        // A reader that has stalled must not hold a large event that it has not reached.
        let sql = "SELECT seq, timestamp, body, pieces FROM (
                     SELECT *, sum(octet_length(body)) OVER page AS bytes,
                       sum(pieces) OVER page - pieces AS earlier
                     FROM (SELECT * FROM hermesd.events WHERE seq >= $3 AND run =
                             (SELECT number FROM hermesd.runs WHERE principal = $1 AND id = $2)
                           ORDER BY seq LIMIT $4) next
                     WINDOW page AS (ORDER BY seq)) counted
                   WHERE earlier = 0 OR (earlier < $4 AND bytes <= $5) ORDER BY seq";
        let rows = self.all(sql, params![owner, run, from, MOST_PIECES, PAGE_BYTES]).await?;
        let read = |row: &Row| {
            let (seq, timestamp) = (row.get(0)?, row.time(1)?);
            Ok(EventRow { seq, timestamp, body: row.get(2)?, pieces: row.get(3)? })
        };
        unpack(rows.iter().map(read).collect::<Result<_>>()?, run, from)
    }
}
