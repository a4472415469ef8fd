//! Bookmarks: the ends of turns, found by a digest of the conversation up to them.

use rusqlite::params;
use serde_json::Value;

use crate::handle::json_column;
use crate::{Db, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct BookmarkRecord {
    pub session_id: String,
    pub run_id: String,
    /// Where the transcript stood when the run ended.
    pub last_message: i64,
    /// Whatever else is known of the turn, which no query looks into.
    pub detail: Value,
}

impl Db<'_> {
    /// Marks the present end of the session's transcript.
    pub fn insert_bookmark(
        &self,
        digest: &[u8],
        session_id: &str,
        run_id: &str,
        detail: &Value,
    ) -> Result<()> {
        let sql = "INSERT INTO bookmarks (digest, session_id, run_id, last_message, detail)
                   VALUES (?, ?, ?, (SELECT coalesce(max(id), 0) FROM messages), ?)";
        self.execute(sql, params![digest, session_id, run_id, detail.to_string()]).map(drop)
    }

    /// Newest first.
    pub fn bookmarks(&self, digest: &[u8], limit: u32) -> Result<Vec<BookmarkRecord>> {
        let sql = "SELECT session_id, run_id, last_message, detail FROM bookmarks
                   WHERE digest = ? ORDER BY rowid DESC LIMIT ?";
        self.all(sql, params![digest, limit], |row| {
            Ok(BookmarkRecord {
                session_id: row.get(0)?,
                run_id: row.get(1)?,
                last_message: row.get(2)?,
                detail: json_column(row, 3)?,
            })
        })
    }
}
