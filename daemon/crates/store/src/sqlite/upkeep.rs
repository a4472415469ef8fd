//! Deleting what has expired, and giving its space back.

use std::time::Duration;

use hermes_core::{SessionId, Time};
use rusqlite::params;

use super::db::{Db, id, time};
use crate::{DiskSpace, IdleSessions, Result};

const IS_IDLE: &str = "last_active < ?1 AND NOT pinned
                       AND NOT EXISTS (SELECT 1 FROM live_runs WHERE session_id = sessions.id)";

/// While there are runs, fewer unused pages than this are soon used again, and not worth an fsync.
const SPARE_PAGES: i64 = 64;

impl Db<'_> {
    /// Returns how many went.
    pub fn delete_runs_before(&self, before: Time, keyed: bool, limit: u32) -> Result<usize> {
        self.check_sound()?;
        let sql = "DELETE FROM runs WHERE number IN (
                     SELECT number FROM runs
                     WHERE finished_at < ? AND (idempotency_key IS NOT NULL) = ?
                       AND NOT EXISTS (SELECT 1 FROM responses WHERE run_id = runs.id)
                     LIMIT ?)";
        self.execute(sql, params![before.seconds(), keyed, limit])
    }

    pub fn first_run_end_from(&self, from: Time, keyed: bool) -> Result<Option<Time>> {
        let sql = "SELECT finished_at FROM runs
                   WHERE finished_at >= ? AND (idempotency_key IS NOT NULL) = ?
                   ORDER BY finished_at LIMIT 1";
        self.first(sql, params![from.seconds(), keyed], |row| time(row, 0))
    }

    pub fn idle_sessions(
        &self,
        before: Time,
        empty_of_source: Option<&str>,
    ) -> Result<IdleSessions> {
        let chosen = match empty_of_source {
            Some(_) => "source = ?2 AND hidden AND (message_count = 0 OR source = 'client_task')",
            None => "?2 IS NULL",
        };
        let sql =
            format!("SELECT id FROM sessions WHERE {IS_IDLE} AND {chosen} ORDER BY last_active");
        let ids = self.all(&sql, params![before.seconds(), empty_of_source], |row| id(row, 0))?;
        let sql =
            "SELECT last_active FROM sessions WHERE last_active >= ? ORDER BY last_active LIMIT 1";
        let next_activity = self.first(sql, [before.seconds()], |row| time(row, 0))?;
        Ok(IdleSessions { ids, next_activity })
    }

    /// Returns whether it was still idle.
    pub fn delete_idle_session(&self, id: &SessionId, before: Time) -> Result<bool> {
        self.check_sound()?;
        let sql = format!("DELETE FROM sessions WHERE id = ?2 AND {IS_IDLE}");
        Ok(self.execute(&sql, params![before.seconds(), id.as_str()])? > 0)
    }

    pub fn is_short_of_space(&self) -> bool {
        self.disk_space().is_ok_and(DiskSpace::is_nearly_full)
    }

    pub fn has_space_to_return(&self) -> Result<bool> {
        let unused = self.first("PRAGMA freelist_count", [], |row| row.get::<_, i64>(0))?;
        let has_runs = self.first("SELECT 1 FROM runs LIMIT 1", [], |_| Ok(()))?.is_some();
        let spare = if has_runs { SPARE_PAGES } else { 0 };
        Ok(unused.is_some_and(|pages| pages > spare) || self.is_short_of_space())
    }

    /// Cuts up to `pages` unused pages off the database; returns how many it did.
    pub fn shrink(&self, pages: u32) -> Result<usize> {
        Ok(self.all(&format!("PRAGMA incremental_vacuum({pages})"), [], |_| Ok(()))?.len())
    }

    /// Folds the write-ahead log into the file, so that later writes reuse the log's space. With
    /// `truncate` that space goes back to the disk. A reader or a full disk may prevent it.
    pub fn checkpoint(&self, truncate: bool) {
        let sql =
            format!("PRAGMA wal_checkpoint({})", if truncate { "TRUNCATE" } else { "RESTART" });
        let _ = self
            .waiting_at_most(Duration::from_millis(20), |it| it.query_row(&sql, [], |_| Ok(())));
    }
}
