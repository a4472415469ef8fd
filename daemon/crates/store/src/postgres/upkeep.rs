//! Deleting what has expired. The server's autovacuum makes the space free again.

use hermes_core::{SessionId, Time};

use super::db::Db;
use super::values::params;
use crate::{IdleSessions, Result};

/// Of `sessions s`, before `$1`.
const IS_IDLE: &str = "last_active < $1 AND NOT pinned
                       AND NOT EXISTS (SELECT FROM hermesd.live_runs WHERE session_id = s.id)";

impl Db {
    /// Returns how many went.
    pub async fn delete_runs_before(&self, before: Time, keyed: bool, limit: u32) -> Result<usize> {
        let sql = "DELETE FROM hermesd.runs WHERE number IN (
                     SELECT number FROM hermesd.runs r
                     WHERE finished_at < $1 AND (idempotency_key IS NOT NULL) = $2
                       AND NOT EXISTS (SELECT FROM hermesd.responses WHERE run_id = r.id)
                     LIMIT $3 FOR UPDATE SKIP LOCKED) RETURNING TRUE";
        Ok(self.all(sql, params![before, keyed, limit]).await?.len())
    }

    pub async fn first_run_end_from(&self, from: Time, keyed: bool) -> Result<Option<Time>> {
        let sql = "SELECT min(finished_at) FROM hermesd.runs
                   WHERE finished_at >= $1 AND (idempotency_key IS NOT NULL) = $2";
        self.one(sql, params![from, keyed]).await?.optional_time(0)
    }

    pub async fn idle_sessions(
        &self,
        before: Time,
        empty_of_source: Option<&str>,
    ) -> Result<IdleSessions> {
        let sql = format!(
            "SELECT id FROM hermesd.sessions s WHERE {IS_IDLE}
               AND ($2 IS NULL OR (source = $2 AND hidden AND (message_count = 0 OR $2 = 'client_task')))
             ORDER BY last_active"
        );
        let rows = self.planned(&sql, params![before, empty_of_source]).await?;
        let ids = rows.iter().map(|row| row.text(0)).collect::<Result<_>>()?;
        let sql = "SELECT min(last_active) FROM hermesd.sessions WHERE last_active >= $1";
        let next_activity = self.one(sql, params![before]).await?.optional_time(0)?;
        Ok(IdleSessions { ids, next_activity })
    }

    /// Returns those that were still idle.
    pub async fn delete_idle_sessions(
        &self,
        ids: &[SessionId],
        before: Time,
    ) -> Result<Vec<SessionId>> {
        // Locked first, so that the next statement sees a run that was being admitted.
        let sql = "SELECT FROM hermesd.sessions WHERE id = ANY ($1) ORDER BY id FOR UPDATE";
        self.execute(sql, params![; ids]).await?;
        let sql = format!(
            "WITH gone AS (
               DELETE FROM hermesd.sessions s WHERE id = ANY ($2) AND {IS_IDLE} RETURNING id, last_active)
             SELECT id FROM gone ORDER BY last_active"
        );
        self.all(&sql, params![before; ids]).await?.iter().map(|row| row.text(0)).collect()
    }
}
