//! Stored responses and bookmarks.

use hermes_core::{MessageId, Principal};
use rusqlite::params;

use super::db::{Db, id};
use crate::format::{decode, encode};
use crate::{Bookmark, Lease, NewBookmark, Response, ResponseName, Result};

impl Db<'_> {
    pub fn response(&self, owner: &Principal, name: &ResponseName) -> Result<Option<Response>> {
        let (column, name) = match name {
            ResponseName::Id(id) => ("id", id),
            ResponseName::Conversation(name) => ("conversation", name),
        };
        let sql = format!(
            "SELECT id, run_id, session_id, conversation, last_message, instructions, envelope
             FROM responses WHERE principal = ? AND {column} = ?"
        );
        let found = self.first(&sql, [owner.as_str(), name], |row| {
            let response = Response {
                id: row.get(0)?,
                run_id: id(row, 1)?,
                session_id: id(row, 2)?,
                conversation: row.get(3)?,
                last_message: row.get::<_, Option<i64>>(4)?.map(MessageId),
                instructions: row.get(5)?,
                envelope: serde_json::Value::Null,
            };
            Ok((response, row.get::<_, String>(6)?))
        });
        let Some((response, envelope)) = found? else { return Ok(None) };
        let envelope = decode(&envelope, || format!("response {:?}", response.id))?;
        Ok(Some(Response { envelope, ..response }))
    }

    pub fn touch_response(&self, owner: &Principal, id: &str) -> Result<()> {
        let sql = "UPDATE responses SET used = (SELECT max(used) + 1 FROM responses)
                   WHERE principal = ? AND id = ?";
        self.execute(sql, [owner.as_str(), id]).map(drop)
    }

    /// Adds a response and moves its conversation's name to it. Of those that have ended, all but
    /// the `keep` most recently used are evicted.
    pub fn insert_response(&self, owner: &Principal, response: &Response, keep: u32) -> Result<()> {
        let sql =
            "UPDATE responses SET conversation = NULL WHERE principal = ? AND conversation = ?";
        self.execute(sql, params![owner.as_str(), response.conversation])?;
        let sql = "INSERT INTO responses (principal, id, run_id, session_id, conversation,
                                          instructions, envelope, used)
                   VALUES (?, ?, ?, ?, ?, ?, ?, (SELECT coalesce(max(used), 0) + 1 FROM responses))";
        let values = params![
            owner.as_str(),
            response.id,
            response.run_id.as_str(),
            response.session_id.as_str(),
            response.conversation,
            response.instructions,
            encode(&response.envelope)?
        ];
        self.execute(sql, values)?;
        let sql =
            "DELETE FROM responses WHERE principal = ?1 AND last_message IS NOT NULL AND used <=
                     (SELECT used FROM responses WHERE principal = ?1
                      ORDER BY used DESC LIMIT 1 OFFSET ?2)";
        self.execute(sql, params![owner.as_str(), keep]).map(drop)
    }

    pub fn delete_response(&self, owner: &Principal, id: &str) -> Result<bool> {
        let sql = "DELETE FROM responses WHERE principal = ? AND id = ?";
        Ok(self.execute(sql, [owner.as_str(), id])? > 0)
    }

    /// Marks the present end of the transcript as that of the run's response and bookmarks.
    pub fn mark_end(&self, lease: &Lease, bookmarks: &[NewBookmark]) -> Result<()> {
        let sql = "UPDATE responses SET last_message = (SELECT coalesce(max(id), 0) FROM messages),
                     used = (SELECT max(used) + 1 FROM responses)
                   WHERE run_id = ?";
        self.execute(sql, [lease.run.as_str()])?;
        for NewBookmark { digest, detail } in bookmarks {
            let sql = "INSERT INTO bookmarks (digest, session_id, run_id, last_message, detail)
                       VALUES (?, ?, ?, (SELECT coalesce(max(id), 0) FROM messages), ?)";
            let (session, run) = (lease.session.as_str(), lease.run.as_str());
            self.execute(sql, params![digest, session, run, encode(detail)?])?;
        }
        Ok(())
    }

    /// One that cannot be read is left out, and its conversation goes on in a new session.
    pub fn bookmarks(&self, owner: &Principal, digest: &[u8], limit: u32) -> Result<Vec<Bookmark>> {
        let sql = "SELECT session_id, run_id, last_message, detail FROM bookmarks
                   WHERE digest = ?2 AND (SELECT principal FROM sessions WHERE id = session_id) = ?1
                   ORDER BY rowid DESC LIMIT ?3";
        let found = self.all(sql, params![owner.as_str(), digest, limit], |row| {
            let (session_id, run_id, last_message) =
                (id(row, 0)?, id(row, 1)?, MessageId(row.get(2)?));
            let detail = decode(&row.get::<_, String>(3)?, String::new).ok();
            Ok(detail.map(|detail| Bookmark { session_id, run_id, last_message, detail }))
        });
        Ok(found?.into_iter().flatten().collect())
    }
}
