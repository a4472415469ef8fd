//! Runs and their numbered events. What they mean is the caller's business.

use rusqlite::{Row, params};
use serde_json::Value;

use crate::handle::json_column;
use crate::{Db, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct RunRecord {
    pub id: String,
    pub session_id: String,
    pub status: String,
    pub created_at: f64,
    pub finished_at: Option<f64>,
    pub idempotency_key: Option<String>,
    /// A digest of the request that came with the key.
    pub fingerprint: Option<Vec<u8>>,
    /// Whatever else is known of the run, which no query looks into.
    pub detail: Value,
}

/// Which runs to list, newest first.
#[derive(Debug, Clone)]
pub struct RunFilter {
    pub session_id: Option<String>,
    pub limit: u32,
}

#[derive(Debug, Clone, PartialEq)]
pub struct EventRecord {
    pub seq: i64,
    pub timestamp: f64,
    /// JSON text.
    pub body: String,
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT id, session_id, status, created_at, finished_at, idempotency_key, fingerprint,
                    detail FROM runs ",
            $rest
        )
    };
}

fn from_row(row: &Row) -> rusqlite::Result<RunRecord> {
    Ok(RunRecord {
        id: row.get(0)?,
        session_id: row.get(1)?,
        status: row.get(2)?,
        created_at: row.get(3)?,
        finished_at: row.get(4)?,
        idempotency_key: row.get(5)?,
        fingerprint: row.get(6)?,
        detail: json_column(row, 7)?,
    })
}

impl Db<'_> {
    pub fn run(&self, id: &str) -> Result<Option<RunRecord>> {
        self.first(select!("WHERE id = ?"), [id], from_row)
    }

    pub fn run_with_key(&self, idempotency_key: &str) -> Result<Option<RunRecord>> {
        self.first(select!("WHERE idempotency_key = ?"), [idempotency_key], from_row)
    }

    pub fn run_ids_with_prefix(&self, prefix: &str, limit: u32) -> Result<Vec<String>> {
        let sql = "SELECT id FROM runs WHERE id >= ?1 AND id < ?1 || char(0x10ffff) LIMIT ?2";
        self.all(sql, params![prefix, limit], |row| row.get(0))
    }

    pub fn runs(&self, filter: &RunFilter) -> Result<Vec<RunRecord>> {
        let sql = match filter.session_id {
            Some(_) => select!("WHERE session_id = ?1 ORDER BY number DESC LIMIT ?2"),
            None => select!("ORDER BY number DESC LIMIT ?2"),
        };
        self.all(sql, params![filter.session_id, filter.limit], from_row)
    }

    pub fn unfinished_runs(&self) -> Result<Vec<RunRecord>> {
        self.all(select!("INDEXED BY unfinished_runs WHERE finished_at IS NULL"), [], from_row)
    }

    pub fn has_unfinished_run(&self, session_id: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM runs INDEXED BY unfinished_runs
                   WHERE finished_at IS NULL AND session_id = ?";
        Ok(self.first(sql, [session_id], |_| Ok(()))?.is_some())
    }

    pub fn insert_run(&self, run: &RunRecord) -> Result<()> {
        let sql = "INSERT INTO runs (id, session_id, status, created_at, finished_at,
                                     idempotency_key, fingerprint, detail)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
        let values = params![
            run.id,
            run.session_id,
            run.status,
            run.created_at,
            run.finished_at,
            run.idempotency_key,
            run.fingerprint,
            run.detail.to_string()
        ];
        self.execute(sql, values).map(drop)
    }

    /// Records the end of a run. An end that is already recorded is never overwritten.
    pub fn finish_run(&self, id: &str, status: &str, at: f64, detail: &Value) -> Result<()> {
        let sql = "UPDATE runs SET status = ?2, finished_at = ?3, detail = ?4
                   WHERE id = ?1 AND finished_at IS NULL";
        if self.execute(sql, params![id, status, at, detail.to_string()])? > 0 {
            let sql =
                "UPDATE responses SET last_message = (SELECT coalesce(max(id), 0) FROM messages)
                       WHERE run_id = ?";
            self.execute(sql, [id])?;
        }
        Ok(())
    }

    /// Frees a run's idempotency key for another.
    pub fn release_key(&self, run_id: &str) -> Result<()> {
        let sql = "UPDATE runs SET idempotency_key = NULL, fingerprint = NULL WHERE id = ?";
        self.execute(sql, [run_id]).map(drop)
    }

    /// Deletes up to `limit` runs that ended before `time`, of those that have an idempotency key
    /// or of the others. A stored response keeps its run. Returns how many went.
    pub fn delete_runs_before(&self, time: f64, keyed: bool, limit: u32) -> Result<usize> {
        let sql = "DELETE FROM runs WHERE number IN (
                     SELECT number FROM runs
                     WHERE finished_at < ? AND (idempotency_key IS NOT NULL) = ?
                       AND NOT EXISTS (SELECT 1 FROM responses WHERE run_id = runs.id)
                     LIMIT ?)";
        self.execute(sql, params![time, keyed, limit])
    }

    /// The earliest end, from `time` on, of the runs that have an idempotency key or of the others.
    pub fn first_run_end_from(&self, time: f64, keyed: bool) -> Result<Option<f64>> {
        let sql = "SELECT finished_at FROM runs
                   WHERE finished_at >= ? AND (idempotency_key IS NOT NULL) = ?
                   ORDER BY finished_at LIMIT 1";
        self.first(sql, params![time, keyed], |row| row.get(0))
    }

    /// Events that are already stored are left as they are.
    pub fn append_events(&self, run_id: &str, events: &[EventRecord]) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO events (run, seq, timestamp, body)
                   SELECT number, ?2, ?3, ?4 FROM runs WHERE id = ?1";
        events.iter().try_for_each(|event| {
            self.execute(sql, params![run_id, event.seq, event.timestamp, event.body]).map(drop)
        })
    }

    /// Events from number `from` on, stopping once about `max_bytes` have been read.
    pub fn events(&self, run_id: &str, from: i64, max_bytes: usize) -> Result<Vec<EventRecord>> {
        let sql = "SELECT seq, timestamp, body FROM events
                   WHERE run = (SELECT number FROM runs WHERE id = ?) AND seq >= ? ORDER BY seq";
        self.with(sql, |statement| {
            let mut rows = statement.query(params![run_id, from])?;
            let (mut events, mut bytes) = (Vec::new(), 0);
            while bytes < max_bytes
                && let Some(row) = rows.next()?
            {
                let body: String = row.get(2)?;
                bytes += body.len();
                events.push(EventRecord { seq: row.get(0)?, timestamp: row.get(1)?, body });
            }
            Ok(events)
        })
    }

    pub fn last_event_seq(&self, run_id: &str) -> Result<Option<i64>> {
        let sql = "SELECT seq FROM events WHERE run = (SELECT number FROM runs WHERE id = ?)
                   ORDER BY seq DESC LIMIT 1";
        self.first(sql, [run_id], |row| row.get(0))
    }
}
