//! Long texts, each stored once however many sessions hold it.

use rusqlite::params;
use sha2::{Digest, Sha256};

use super::db::Db;
use crate::Result;

/// Below this, a hash and its index would take about as much room as the text.
const SHARED_FROM_BYTES: usize = 256;

impl Db<'_> {
    /// What a row keeps for `text`: the text itself, or an empty one and the id of the shared copy.
    pub fn share(&self, text: String) -> Result<(String, Option<i64>)> {
        if text.len() < SHARED_FROM_BYTES {
            return Ok((text, None));
        }
        let hash = Sha256::digest(&text).to_vec();
        let mut id =
            self.first("SELECT id FROM texts WHERE hash = ?", [&hash], |row| row.get(0))?;
        if id.is_none() {
            self.execute("INSERT INTO texts (hash, text) VALUES (?, ?)", params![hash, text])?;
            id = Some(self.connection.last_insert_rowid());
        }
        Ok((String::new(), id))
    }
}
