//! Full-text search over transcripts.

use rusqlite::{Row, params};

use crate::{Db, Result, Session, Store};

/// Messages indexed in one transaction, so that a long backlog does not hold up runs.
const INDEX_STEP: i64 = 200;

/// The sessions that a search may see.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SearchScope {
    Session(String),
    /// Those with this session key, or with none.
    Key(Option<String>),
}

impl SearchScope {
    pub fn contains(&self, session: &Session) -> bool {
        match self {
            Self::Session(id) => session.id == *id,
            Self::Key(key) => session.key == *key,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum SearchOrder {
    #[default]
    Relevance,
    Newest,
    Oldest,
}

#[derive(Debug, Clone, Default)]
pub struct SearchQuery {
    /// Words that must all occur. `"a phrase"`, `prefix*`, `OR` and `NOT` are understood.
    pub text: String,
    /// Empty means any.
    pub roles: Vec<String>,
    /// The run that is searching, whose own messages would always match.
    pub skip_run: Option<String>,
    pub order: SearchOrder,
    pub limit: u32,
}

/// A session's best match.
#[derive(Debug, Clone, PartialEq)]
pub struct SearchHit {
    pub session_id: String,
    pub message_id: i64,
    pub snippet: String,
}

impl Store {
    /// Finds sessions by what was said in them, compacted messages included.
    pub async fn search(&self, scope: SearchScope, query: SearchQuery) -> Result<Vec<SearchHit>> {
        while self.write(|db| db.index_more()).await? {}
        self.scan(move |db| db.search(&scope, &query)).await
    }
}

/// Ends a query that has the columns `session_id`, `id` and `score`, lowest first.
macro_rules! best_per_session {
    ($matches:literal) => {
        concat!(
            "WITH matches AS MATERIALIZED (",
            $matches,
            " AND (CASE WHEN ?2 IS NULL THEN s.key IS ?3 ELSE s.id = ?2 END)
              AND (?4 = '[]' OR m.role IN (SELECT value FROM json_each(?4))) AND m.run_id IS NOT ?5)
             SELECT session_id, id, min(CASE ?6 WHEN 0 THEN score ELSE ?6 * id END) AS best
             FROM matches GROUP BY session_id ORDER BY best LIMIT ?7"
        )
    };
}

impl Db<'_> {
    /// Returns whether there may be more to index.
    fn index_more(&self) -> Result<bool> {
        let sql = "SELECT max(id) FROM (SELECT id FROM messages
                     WHERE id > (SELECT last_message FROM index_progress) ORDER BY id LIMIT ?)";
        let last = self.first(sql, [INDEX_STEP], |row| row.get::<_, Option<i64>>(0))?;
        let Some(last) = last.flatten() else { return Ok(false) };
        let sql = "INSERT INTO message_index (rowid, text) SELECT id, text FROM messages
                   WHERE id > (SELECT last_message FROM index_progress) AND id <= ?";
        let indexed = self.execute(sql, [last])?;
        self.execute("UPDATE index_progress SET last_message = ?", [last])?;
        Ok(indexed as i64 == INDEX_STEP)
    }

    fn search(&self, scope: &SearchScope, query: &SearchQuery) -> Result<Vec<SearchHit>> {
        // The index knows whole words, which is no use for scripts written without spaces.
        let (needle, matches_sql, snippet_sql) = if query.text.chars().any(is_unspaced_script) {
            let words: Vec<&str> =
                query.text.split_whitespace().map(|w| w.trim_matches('"')).collect();
            (
                serde_json::to_string(&words)?,
                best_per_session!(
                    "SELECT m.session_id, m.id, -m.id AS score
                     FROM sessions s JOIN messages m ON m.session_id = s.id WHERE NOT EXISTS
                       (SELECT 1 FROM json_each(?1) WHERE NOT instr(lower(m.text), lower(value)))"
                ),
                "SELECT substr(text, max(1, instr(text, ?1 ->> 0) - 60), 160) FROM messages WHERE id = ?2",
            )
        } else {
            (
                match_expression(&query.text),
                best_per_session!(
                    "SELECT m.session_id, m.id, message_index.rank AS score FROM message_index
                     JOIN messages m ON m.id = message_index.rowid JOIN sessions s ON s.id = m.session_id
                     WHERE message_index MATCH ?1"
                ),
                "SELECT substr(snippet(message_index, 0, '>>>', '<<<', '...', 32), 1, 600)
                 FROM message_index WHERE message_index MATCH ?1 AND rowid = ?2",
            )
        };
        if needle.is_empty() {
            return Ok(Vec::new());
        }
        let (session_id, key) = match scope {
            SearchScope::Session(id) => (Some(id), None),
            SearchScope::Key(key) => (None, key.as_ref()),
        };
        let direction = match query.order {
            SearchOrder::Relevance => 0,
            SearchOrder::Newest => -1,
            SearchOrder::Oldest => 1,
        };
        let roles = serde_json::to_string(&query.roles)?;
        let values =
            params![needle, session_id, key, roles, query.skip_run, direction, query.limit];
        let ids = |row: &Row| Ok((row.get::<_, String>(0)?, row.get::<_, i64>(1)?));
        let hit = |(session_id, message_id): (String, i64)| {
            let snippet = self.first(snippet_sql, params![needle, message_id], |row| row.get(0))?;
            Ok(SearchHit { session_id, message_id, snippet: snippet.unwrap_or_default() })
        };
        self.all(matches_sql, values, ids)?.into_iter().map(hit).collect()
    }
}

/// Thai, kana, Han and Hangul (whose particles are joined to their words).
fn is_unspaced_script(character: char) -> bool {
    matches!(character, '\u{0e00}'..='\u{0e7f}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// Quotes every term, so that no text can be an FTS5 syntax error or name a column.
fn match_expression(text: &str) -> String {
    const MAX_TERMS: usize = 64;
    let text = text.replace('\0', " ");
    let terms = text.split('"').enumerate().flat_map(|(index, piece)| match index % 2 {
        0 => piece.split_whitespace().map(|word| (word, false)).collect(),
        _ => vec![(piece, true)],
    });
    let (mut expression, mut operator) = (String::new(), "AND");
    for (term, is_phrase) in terms.take(MAX_TERMS) {
        if !is_phrase && matches!(term, "AND" | "OR" | "NOT") {
            operator = term;
        } else if term.chars().any(char::is_alphanumeric) {
            if !expression.is_empty() {
                expression += &format!(" {operator} ");
            }
            let star = if !is_phrase && term.ends_with('*') { "*" } else { "" };
            expression += &format!("\"{term}\"{star}");
            operator = "AND";
        }
    }
    expression
}
