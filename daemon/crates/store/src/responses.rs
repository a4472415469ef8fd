//! Stored responses: names for points in a session that a later request can continue from.

use rusqlite::{Row, params};
use serde_json::Value;

use crate::handle::json_column;
use crate::{Db, Result};

#[derive(Debug, Clone, PartialEq)]
pub struct ResponseRecord {
    pub id: String,
    pub run_id: String,
    pub session_id: String,
    /// The conversation whose latest response this is.
    pub conversation: Option<String>,
    /// Where the transcript stood when the run ended; `None` until then.
    pub last_message: Option<i64>,
    pub instructions: Option<String>,
    /// What the API needs, besides the run's events, to show the response again.
    pub envelope: Value,
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT id, run_id, session_id, conversation, last_message, instructions, envelope
             FROM responses ",
            $rest
        )
    };
}

fn from_row(row: &Row) -> rusqlite::Result<ResponseRecord> {
    Ok(ResponseRecord {
        id: row.get(0)?,
        run_id: row.get(1)?,
        session_id: row.get(2)?,
        conversation: row.get(3)?,
        last_message: row.get(4)?,
        instructions: row.get(5)?,
        envelope: json_column(row, 6)?,
    })
}

impl Db<'_> {
    pub fn response(&self, id: &str) -> Result<Option<ResponseRecord>> {
        self.first(select!("WHERE id = ?"), [id], from_row)
    }

    pub fn response_of_run(&self, run_id: &str) -> Result<Option<ResponseRecord>> {
        self.first(select!("WHERE run_id = ?"), [run_id], from_row)
    }

    pub fn latest_response(&self, conversation: &str) -> Result<Option<ResponseRecord>> {
        self.first(select!("WHERE conversation = ?"), [conversation], from_row)
    }

    /// Marks a response as the most recently used.
    pub fn touch_response(&self, id: &str) -> Result<()> {
        let sql = "UPDATE responses SET used = (SELECT max(used) + 1 FROM responses) WHERE id = ?";
        self.execute(sql, [id]).map(drop)
    }

    /// Adds a response, moves its conversation's name to it, and evicts all but the `keep` most
    /// recently used.
    pub fn insert_response(&self, response: &ResponseRecord, keep: u32) -> Result<()> {
        let sql = "UPDATE responses SET conversation = NULL WHERE conversation = ?";
        self.execute(sql, [&response.conversation])?;
        let sql = "INSERT INTO responses (id, run_id, session_id, conversation, last_message,
                                          instructions, envelope, used)
                   VALUES (?, ?, ?, ?, ?, ?, ?, (SELECT coalesce(max(used), 0) + 1 FROM responses))";
        let values = params![
            response.id,
            response.run_id,
            response.session_id,
            response.conversation,
            response.last_message,
            response.instructions,
            response.envelope.to_string()
        ];
        self.execute(sql, values)?;
        let sql = "DELETE FROM responses
                   WHERE used <= (SELECT used FROM responses ORDER BY used DESC LIMIT 1 OFFSET ?)";
        self.execute(sql, [keep]).map(drop)
    }

    /// Returns whether it existed.
    pub fn delete_response(&self, id: &str) -> Result<bool> {
        Ok(self.execute("DELETE FROM responses WHERE id = ?", [id])? > 0)
    }
}
