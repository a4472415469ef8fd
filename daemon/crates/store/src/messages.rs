//! Transcripts. Messages are only ever added or hidden from the model, never rewritten.

use std::ops::RangeInclusive;

use rusqlite::{Row, params};
use serde_json::Value;

use crate::handle::json_column;
use crate::{Db, Result, Store, now, preview};

#[derive(Debug, Clone, PartialEq)]
pub struct NewMessage {
    pub role: String,
    /// What search and previews see.
    pub text: String,
    pub body: Value,
}

#[derive(Debug, Clone, PartialEq)]
pub struct StoredMessage {
    pub id: i64,
    pub role: String,
    pub text: String,
    pub body: Value,
    pub timestamp: f64,
    /// The model no longer sees it.
    pub compacted: bool,
    /// It stands in for compacted messages.
    pub is_summary: bool,
}

/// A part of a transcript. It is always returned oldest first.
#[derive(Debug, Clone, Copy, Default)]
pub struct MessagePage {
    pub limit: Option<u32>,
    pub offset: u32,
    /// Count `offset` and `limit` back from the newest message.
    pub from_end: bool,
    pub include_compacted: bool,
}

macro_rules! select {
    ($rest:literal) => {
        concat!(
            "SELECT id, role, text, body, timestamp, hidden_at IS NOT NULL, place IS NOT NULL
             FROM messages WHERE session_id = ?1 ",
            $rest
        )
    };
}

fn from_row(row: &Row) -> rusqlite::Result<StoredMessage> {
    Ok(StoredMessage {
        id: row.get(0)?,
        role: row.get(1)?,
        text: row.get(2)?,
        body: json_column(row, 3)?,
        timestamp: row.get(4)?,
        compacted: row.get(5)?,
        is_summary: row.get(6)?,
    })
}

impl Db<'_> {
    pub fn messages(&self, session_id: &str, page: MessagePage) -> Result<Vec<StoredMessage>> {
        let sql = if page.from_end {
            select!(
                "AND (?2 OR hidden_at IS NULL)
                 ORDER BY coalesce(place, id) DESC, id DESC LIMIT ?3 OFFSET ?4"
            )
        } else {
            select!(
                "AND (?2 OR hidden_at IS NULL) ORDER BY coalesce(place, id), id LIMIT ?3 OFFSET ?4"
            )
        };
        let limit = page.limit.map_or(-1, i64::from);
        let values = params![session_id, page.include_compacted, limit, page.offset];
        let mut messages = self.all(sql, values, from_row)?;
        if page.from_end {
            messages.reverse();
        }
        Ok(messages)
    }

    /// What one run added, summaries aside.
    pub fn messages_of_run(&self, session_id: &str, run_id: &str) -> Result<Vec<StoredMessage>> {
        let sql = select!("AND run_id = ?2 AND place IS NULL ORDER BY coalesce(place, id)");
        self.all(sql, [session_id, run_id], from_row)
    }

    /// Message `id` and up to `each_side` on either side; none if it is not in this session.
    pub fn messages_around(
        &self,
        session_id: &str,
        id: i64,
        each_side: u32,
    ) -> Result<Vec<StoredMessage>> {
        let sql = select!(
            "AND (coalesce(place, id), id) <=
               (SELECT coalesce(place, id), id FROM messages WHERE id = ?2 AND session_id = ?1)
             ORDER BY coalesce(place, id) DESC, id DESC LIMIT ?3 + 1"
        );
        let mut messages = self.all(sql, params![session_id, id, each_side], from_row)?;
        messages.reverse();
        let sql = select!(
            "AND (coalesce(place, id), id) >
               (SELECT coalesce(place, id), id FROM messages WHERE id = ?2 AND session_id = ?1)
             ORDER BY coalesce(place, id), id LIMIT ?3"
        );
        messages.extend(self.all(sql, params![session_id, id, each_side], from_row)?);
        Ok(messages)
    }

    /// Returns the new messages' ids. The session must exist.
    pub fn append_messages(
        &self,
        session_id: &str,
        run_id: &str,
        messages: &[NewMessage],
    ) -> Result<Vec<i64>> {
        let ids =
            messages.iter().map(|message| self.insert_message(session_id, run_id, None, message));
        let ids = ids.collect::<Result<Vec<i64>>>()?;
        let opening = messages.iter().find(|message| message.role == "user");
        self.execute(
            "UPDATE sessions SET message_count = message_count + ?2, preview = coalesce(preview, ?3)
             WHERE id = ?1",
            params![session_id, ids.len() as i64, opening.map(|message| preview(&message.text))],
        )?;
        Ok(ids)
    }

    /// Hides the whole transcript from the model, to make way for another version of it.
    pub fn hide_messages(&self, session_id: &str) -> Result<()> {
        // The next id to be given, which is past the largest if the newest messages were deleted.
        let sql = "UPDATE messages
                   SET hidden_at = (SELECT seq + 1 FROM sqlite_sequence WHERE name = 'messages')
                   WHERE session_id = ? AND hidden_at IS NULL";
        self.execute(sql, [session_id])?;
        self.recount_messages(session_id)
    }

    /// Copies what the model saw of `from` once message `up_to` was written; by default, now.
    pub fn copy_messages(&self, from: &str, to: &str, up_to: Option<i64>) -> Result<()> {
        let sql = "INSERT INTO messages (session_id, run_id, role, timestamp, text, body)
                   SELECT ?2, run_id, role, timestamp, text, body FROM messages
                   WHERE session_id = ?1 AND id <= ?3 AND (hidden_at IS NULL OR hidden_at > ?3)
                   ORDER BY coalesce(place, id), id";
        self.execute(sql, params![from, to, up_to.unwrap_or(i64::MAX)])?;
        self.recount_messages(to)
    }

    fn compact(
        &self,
        session_id: &str,
        hide: RangeInclusive<i64>,
        summary: &NewMessage,
    ) -> Result<i64> {
        let place_of = |id: i64| -> Result<i64> {
            let sql = "SELECT coalesce(place, id) FROM messages WHERE id = ? AND session_id = ?";
            Ok(self.first(sql, params![id, session_id], |row| row.get(0))?.unwrap_or(id))
        };
        let (first, last) = (place_of(*hide.start())?, place_of(*hide.end())?);
        let summary_id = self.insert_message(session_id, "", Some(last), summary)?;
        self.execute(
            "UPDATE messages SET hidden_at = ?2 WHERE session_id = ?1 AND hidden_at IS NULL
               AND id != ?2 AND coalesce(place, id) BETWEEN ?3 AND ?4",
            params![session_id, summary_id, first, last],
        )?;
        self.recount_messages(session_id)?;
        Ok(summary_id)
    }

    fn recount_messages(&self, session_id: &str) -> Result<()> {
        let sql = "UPDATE sessions SET message_count =
                     (SELECT count(*) FROM messages WHERE session_id = ?1 AND hidden_at IS NULL)
                   WHERE id = ?1";
        self.execute(sql, [session_id]).map(drop)
    }

    fn insert_message(
        &self,
        session_id: &str,
        run_id: &str,
        place: Option<i64>,
        NewMessage { role, text, body }: &NewMessage,
    ) -> Result<i64> {
        self.execute(
            "INSERT INTO messages (session_id, run_id, place, role, timestamp, text, body)
             VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![session_id, run_id, place, role, now(), text, body.to_string()],
        )?;
        Ok(self.connection.last_insert_rowid())
    }
}

impl Store {
    /// The transcript as the model sees it: summaries in the place of compacted messages.
    pub async fn history(&self, session_id: &str) -> Result<Vec<StoredMessage>> {
        let session_id = session_id.to_owned();
        self.read(move |db| db.messages(&session_id, MessagePage::default())).await
    }

    /// Returns the new messages' ids. The session must exist.
    pub async fn append_messages(
        &self,
        session_id: &str,
        run_id: &str,
        messages: Vec<NewMessage>,
    ) -> Result<Vec<i64>> {
        let (session_id, run_id) = (session_id.to_owned(), run_id.to_owned());
        self.write(move |db| db.append_messages(&session_id, &run_id, &messages)).await
    }

    /// Puts `summary` in the place of a stretch of [`Store::history`], and returns its id.
    ///
    /// `hide` holds the ids of the stretch's first and last message. The first may be the larger,
    /// as an earlier summary is newer than the messages that follow it.
    pub async fn compact(
        &self,
        session_id: &str,
        hide: RangeInclusive<i64>,
        summary: NewMessage,
    ) -> Result<i64> {
        let session_id = session_id.to_owned();
        self.write(move |db| db.compact(&session_id, hide, &summary)).await
    }
}
