//! Stored responses and bookmarks.

use hermes_core::{MessageId, Principal};

use super::db::Db;
use super::values::params;
use crate::format::{decode, encode};
use crate::{Bookmark, Lease, NewBookmark, Response, ResponseName, Result};

impl Db {
    pub async fn response(
        &self,
        owner: &Principal,
        name: &ResponseName,
    ) -> Result<Option<Response>> {
        let (column, name) = match name {
            ResponseName::Id(id) => ("id", id),
            ResponseName::Conversation(name) => ("conversation", name),
        };
        let sql = format!(
            "SELECT id, run_id, session_id, conversation, last_message, instructions, envelope
             FROM hermesd.responses WHERE principal = $1 AND {column} = $2"
        );
        let Some(row) = self.first(&sql, params![owner, name]).await? else { return Ok(None) };
        let id: String = row.text(0)?;
        Ok(Some(Response {
            envelope: decode(row.plain(6)?.unwrap_or_default(), || format!("response {id:?}"))?,
            id,
            run_id: row.text(1)?,
            session_id: row.text(2)?,
            conversation: row.optional_text(3)?,
            last_message: row.get::<Option<i64>>(4)?.map(MessageId),
            instructions: row.optional_text(5)?,
        }))
    }

    /// Reading a response must not wait for a lock.
    pub async fn touch_response(&self, owner: &Principal, id: &str) -> Result<()> {
        let sql = "UPDATE hermesd.responses SET used = DEFAULT WHERE id = (
                     SELECT id FROM hermesd.responses WHERE principal = $1 AND id = $2
                     FOR UPDATE SKIP LOCKED)";
        self.execute(sql, params![owner, id]).await
    }

    /// Adds a response and moves its conversation's name to it. Of those that have ended, all but
    /// the `keep` most recently used are evicted.
    pub async fn insert_response(
        &self,
        owner: &Principal,
        response: &Response,
        keep: u32,
    ) -> Result<()> {
        let Response { id, run_id, session_id, conversation, instructions, envelope, .. } =
            response;
        if conversation.is_some() {
            let sql = "UPDATE hermesd.responses SET conversation = NULL
                       WHERE principal = $1 AND conversation = $2";
            self.execute(sql, params![owner, conversation]).await?;
        }
        let sql = "INSERT INTO hermesd.responses (principal, id, run_id, session_id, conversation,
                                                  instructions, envelope)
                   VALUES ($1, $2, $3, $4, $5, $6, $7)";
        let values =
            params![owner, id, run_id, session_id, conversation, instructions, encode(envelope)?];
        self.execute(sql, values).await?;
        let sql = "DELETE FROM hermesd.responses WHERE id IN (
                     SELECT id FROM hermesd.responses
                     WHERE principal = $1 AND last_message IS NOT NULL AND used <= (
                       SELECT used FROM hermesd.responses WHERE principal = $1
                       ORDER BY used DESC LIMIT 1 OFFSET $2)
                     FOR UPDATE SKIP LOCKED)";
        self.execute(sql, params![owner, keep]).await
    }

    pub async fn delete_response(&self, owner: &Principal, id: &str) -> Result<bool> {
        let sql = "DELETE FROM hermesd.responses WHERE principal = $1 AND id = $2 RETURNING TRUE";
        Ok(self.first(sql, params![owner, id]).await?.is_some())
    }

    /// Marks the present end of the transcript as that of the run's response and bookmarks.
    pub async fn mark_end(&self, lease: &Lease, bookmarks: &[NewBookmark]) -> Result<()> {
        let sql = "WITH mark AS (SELECT nextval('hermesd.message_ids') AS at),
                   response AS (
                     UPDATE hermesd.responses SET last_message = (SELECT at FROM mark), used = DEFAULT
                     WHERE run_id = $2)
                   INSERT INTO hermesd.bookmarks (session_id, run_id, last_message, digest, detail)
                   SELECT $1, $2, * FROM mark, unnest($3, $4)";
        let values = params![
            lease.session, lease.run;
            bookmarks.iter().map(|bookmark| &bookmark.digest),
            bookmarks.iter().map(|bookmark| encode(&bookmark.detail)).collect::<Result<Vec<_>>>()?,
        ];
        self.execute(sql, values).await
    }

    /// One that cannot be read is left out, and its conversation goes on in a new session.
    pub async fn bookmarks(
        &self,
        owner: &Principal,
        digest: &[u8],
        limit: u32,
    ) -> Result<Vec<Bookmark>> {
        let sql = "SELECT session_id, run_id, last_message, detail FROM hermesd.bookmarks
                   WHERE digest = $2
                     AND (SELECT principal FROM hermesd.sessions WHERE id = session_id) = $1
                   ORDER BY last_message DESC LIMIT $3";
        let mut found = Vec::new();
        for row in self.all(sql, params![owner, digest, limit]).await? {
            let (session_id, run_id) = (row.text(0)?, row.text(1)?);
            if let Ok(detail) = decode(row.plain(3)?.unwrap_or_default(), String::new) {
                let last_message = MessageId(row.get(2)?);
                found.push(Bookmark { session_id, run_id, last_message, detail });
            }
        }
        Ok(found)
    }
}
