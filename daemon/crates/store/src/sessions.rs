//! Sessions, and the small named values that the agent keeps with each.

use rusqlite::{Row, params};
use serde_json::Value;

use crate::handle::json_column;
use crate::{Db, Result, Store, now};

/// A transcript's own record.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Session {
    pub id: String,
    /// The scope of memory and search that it belongs to.
    pub key: Option<String>,
    pub source: String,
    pub title: Option<String>,
    /// The start of the first user message.
    pub preview: Option<String>,
    pub system_prompt: Option<String>,
    /// The model chosen for it, else the one that last served it.
    pub model: Option<String>,
    /// The choice of model stored on it; null if there is none.
    pub model_config: Value,
    /// The directory that its first caller was in.
    pub workspace: Option<String>,
    pub parent_id: Option<String>,
    pub last_run_id: Option<String>,
    pub started_at: f64,
    pub last_active: f64,
    pub ended_at: Option<f64>,
    pub end_reason: Option<String>,
    pub pinned: bool,
    pub archived: bool,
    pub hidden: bool,
    pub unread: bool,
    pub message_count: i64,
    pub totals: SessionTotals,
    /// Digest of the conversation as seen by a client that keeps final answers.
    pub answered_digest: Option<Vec<u8>>,
    /// The same for a client that keeps all streamed text, where that differs.
    pub streamed_digest: Option<Vec<u8>>,
}

/// What a session's turns have used.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct SessionTotals {
    pub tool_calls: i64,
    pub api_calls: i64,
    pub input_tokens: i64,
    pub output_tokens: i64,
    pub cache_read_tokens: i64,
    pub cache_write_tokens: i64,
    pub reasoning_tokens: i64,
}

/// Which sessions to list, most recently active first.
#[derive(Debug, Clone)]
pub struct SessionFilter {
    pub source: Option<String>,
    pub title: Option<String>,
    pub workspace: Option<String>,
    /// `Some(None)` selects the sessions that have no key.
    pub key: Option<Option<String>>,
    pub include_hidden: bool,
    pub include_archived: bool,
    pub limit: u32,
    pub offset: u32,
}

impl Default for SessionFilter {
    fn default() -> Self {
        Self {
            source: None,
            title: None,
            workspace: None,
            key: None,
            include_hidden: false,
            include_archived: false,
            limit: 50,
            offset: 0,
        }
    }
}

impl Session {
    pub fn new(id: impl Into<String>, source: impl Into<String>) -> Self {
        let started_at = now();
        let (id, source) = (id.into(), source.into());
        Self { id, source, started_at, last_active: started_at, ..Self::default() }
    }

    fn from_row(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            id: row.get(0)?,
            key: row.get(1)?,
            source: row.get(2)?,
            title: row.get(3)?,
            preview: row.get(4)?,
            system_prompt: row.get(5)?,
            model: row.get(6)?,
            model_config: json_column(row, 7)?,
            workspace: row.get(8)?,
            parent_id: row.get(9)?,
            last_run_id: row.get(10)?,
            started_at: row.get(11)?,
            last_active: row.get(12)?,
            ended_at: row.get(13)?,
            end_reason: row.get(14)?,
            pinned: row.get(15)?,
            archived: row.get(16)?,
            hidden: row.get(17)?,
            unread: row.get(18)?,
            message_count: row.get(19)?,
            totals: SessionTotals {
                tool_calls: row.get(20)?,
                api_calls: row.get(21)?,
                input_tokens: row.get(22)?,
                output_tokens: row.get(23)?,
                cache_read_tokens: row.get(24)?,
                cache_write_tokens: row.get(25)?,
                reasoning_tokens: row.get(26)?,
            },
            answered_digest: row.get(27)?,
            streamed_digest: row.get(28)?,
        })
    }
}

/// The order of the columns in `from_row` and `write_session`.
macro_rules! columns {
    () => {
        "key, source, title, preview, system_prompt, model, model_config, workspace, parent_id,
         last_run_id, started_at, last_active, ended_at, end_reason, pinned, archived, hidden,
         unread, message_count, tool_call_count, api_call_count, input_tokens, output_tokens,
         cache_read_tokens, cache_write_tokens, reasoning_tokens, answered_digest, streamed_digest"
    };
}

macro_rules! placeholders {
    () => {
        "?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20,
         ?21, ?22, ?23, ?24, ?25, ?26, ?27, ?28, ?29"
    };
}

macro_rules! select {
    ($rest:literal) => {
        concat!("SELECT id, ", columns!(), " FROM sessions ", $rest)
    };
}

impl Db<'_> {
    pub fn session(&self, id: &str) -> Result<Option<Session>> {
        self.first(select!("WHERE id = ?"), [id], Session::from_row)
    }

    pub fn session_titled(&self, title: &str) -> Result<Option<Session>> {
        self.first(select!("WHERE title = ?"), [title], Session::from_row)
    }

    pub fn sessions_with_prefix(&self, prefix: &str, limit: u32) -> Result<Vec<Session>> {
        let sql = select!("WHERE id >= ?1 AND id < ?1 || char(0x10ffff) LIMIT ?2");
        self.all(sql, params![prefix, limit], Session::from_row)
    }

    pub fn sessions(&self, filter: &SessionFilter) -> Result<Vec<Session>> {
        // SQLite uses no index for a condition that a parameter can switch off.
        let indexed = match filter {
            SessionFilter { title: Some(_), .. } => "title = ?2",
            SessionFilter { key: Some(_), .. } => "key IS ?5",
            SessionFilter { source: Some(_), .. } => "source = ?1",
            _ => "TRUE",
        };
        let sql = format!(
            "{} {indexed} AND (?1 IS NULL OR source = ?1) AND (?2 IS NULL OR title = ?2)
               AND (?3 IS NULL OR workspace = ?3) AND (NOT ?4 OR key IS ?5)
               AND (?6 OR NOT hidden) AND (?7 OR NOT archived)
             ORDER BY last_active DESC LIMIT ?8 OFFSET ?9",
            select!("WHERE")
        );
        let values = params![
            filter.source,
            filter.title,
            filter.workspace,
            filter.key.is_some(),
            filter.key.clone().flatten(),
            filter.include_hidden,
            filter.include_archived,
            filter.limit,
            filter.offset
        ];
        self.all(&sql, values, Session::from_row)
    }

    /// Up to two sessions of `key`, with no unfinished run, whose conversation has this digest.
    pub fn idle_sessions_with_digest(
        &self,
        digest: &[u8],
        key: Option<&str>,
    ) -> Result<Vec<Session>> {
        // The `+` keeps SQLite from walking all the sessions of the key.
        let sql = select!(
            "WHERE (answered_digest = ?1 OR streamed_digest = ?1) AND +key IS ?2 AND NOT EXISTS
               (SELECT 1 FROM runs INDEXED BY unfinished_runs
                WHERE finished_at IS NULL AND session_id = sessions.id)
             LIMIT 2"
        );
        self.all(sql, params![digest, key], Session::from_row)
    }

    /// Ids of the sessions last active before `time` that are neither pinned nor at work.
    pub fn sessions_idle_since(&self, time: f64) -> Result<Vec<String>> {
        let sql = "SELECT id FROM sessions WHERE last_active < ? AND NOT pinned AND NOT EXISTS
                     (SELECT 1 FROM runs INDEXED BY unfinished_runs
                      WHERE finished_at IS NULL AND session_id = sessions.id)
                   ORDER BY last_active";
        self.all(sql, [time], |row| row.get(0))
    }

    /// Ids of the hidden sessions of `source` with no messages, last active before `time`.
    pub fn empty_sessions_idle_since(&self, time: f64, source: &str) -> Result<Vec<String>> {
        let sql = "SELECT id FROM sessions
                   WHERE hidden AND last_active < ? AND source = ? AND message_count = 0";
        self.all(sql, params![time, source], |row| row.get(0))
    }

    /// The earliest time, from `time` on, at which a session was last active.
    pub fn first_session_activity_from(&self, time: f64) -> Result<Option<f64>> {
        let sql =
            "SELECT last_active FROM sessions WHERE last_active >= ? ORDER BY last_active LIMIT 1";
        self.first(sql, [time], |row| row.get(0))
    }

    pub fn insert_session(&self, session: &Session) -> Result<()> {
        let sql = concat!(
            "INSERT INTO sessions (id, ",
            columns!(),
            ") VALUES (?1, ",
            placeholders!(),
            ")"
        );
        self.write_session(sql, session)
    }

    /// Saves a session that was read, and changed, within this transaction.
    pub fn update_session(&self, session: &Session) -> Result<()> {
        let sql = concat!(
            "UPDATE sessions SET (",
            columns!(),
            ") = (",
            placeholders!(),
            ") WHERE id = ?1"
        );
        self.write_session(sql, session)
    }

    /// Deletes it with its messages, state and stored responses; returns whether it existed.
    pub fn delete_session(&self, id: &str) -> Result<bool> {
        Ok(self.execute("DELETE FROM sessions WHERE id = ?", [id])? > 0)
    }

    pub fn session_state(&self, session_id: &str, key: &str) -> Result<Option<Value>> {
        let sql = "SELECT value FROM session_state WHERE session_id = ? AND key = ?";
        self.first(sql, [session_id, key], |row| json_column(row, 0))
    }

    pub fn set_session_state(&self, session_id: &str, key: &str, value: &Value) -> Result<()> {
        let sql = "INSERT INTO session_state (session_id, key, value) VALUES (?, ?, ?)
                   ON CONFLICT DO UPDATE SET value = excluded.value WHERE value != excluded.value";
        self.execute(sql, [session_id, key, &value.to_string()]).map(drop)
    }

    pub fn copy_session_state(&self, from: &str, to: &str) -> Result<()> {
        let sql = "INSERT INTO session_state (session_id, key, value)
                   SELECT ?2, key, value FROM session_state WHERE session_id = ?1";
        self.execute(sql, [from, to]).map(drop)
    }

    fn write_session(&self, sql: &str, session: &Session) -> Result<()> {
        let Session { totals, model_config, .. } = session;
        let values = params![
            session.id,
            session.key,
            session.source,
            session.title,
            session.preview,
            session.system_prompt,
            session.model,
            (!model_config.is_null()).then(|| model_config.to_string()),
            session.workspace,
            session.parent_id,
            session.last_run_id,
            session.started_at,
            session.last_active,
            session.ended_at,
            session.end_reason,
            session.pinned,
            session.archived,
            session.hidden,
            session.unread,
            session.message_count,
            totals.tool_calls,
            totals.api_calls,
            totals.input_tokens,
            totals.output_tokens,
            totals.cache_read_tokens,
            totals.cache_write_tokens,
            totals.reasoning_tokens,
            session.answered_digest,
            session.streamed_digest
        ];
        self.execute(sql, values).map(drop)
    }
}

impl Store {
    pub async fn session_state(&self, session_id: &str, key: &str) -> Result<Option<Value>> {
        let (session_id, key) = (session_id.to_owned(), key.to_owned());
        self.read(move |db| db.session_state(&session_id, &key)).await
    }

    /// The session must exist.
    pub async fn set_session_state(&self, session_id: &str, key: &str, value: Value) -> Result<()> {
        let (session_id, key) = (session_id.to_owned(), key.to_owned());
        self.write(move |db| db.set_session_state(&session_id, &key, &value)).await
    }
}
