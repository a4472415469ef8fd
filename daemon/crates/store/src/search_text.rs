//! Text as the full-text index takes it, and the excerpt that shows a match. Both stores split and
//! stem words with SQLite, so that a query means the same on each.

use rusqlite::{Connection, OptionalExtension, params};

use crate::Result;

/// A zero-width space, which ends a word for the index.
const SEPARATOR: char = '\u{200b}';
/// SQLite's `snippet` takes time by the square of a text's matches, so it gets pieces of this size.
const PIECE_BYTES: usize = 1024;

/// The index knows whole words. Where a script has no spaces, each character becomes a word, and
/// what is searched for becomes a phrase of them.
pub(crate) fn separated(text: &str) -> String {
    let mut separated = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unspaced_script(character) {
            separated.extend([SEPARATOR, character, SEPARATOR]);
        } else {
            separated.push(character);
        }
    }
    separated
}

/// The part of `text` that fits `query` best, with the matches marked. `proceed` can end the work.
pub(crate) fn snippet(text: &str, query: &str, proceed: impl Fn() -> Result<()>) -> Result<String> {
    let scratch = scratch_index()?;
    let mut insert = scratch.prepare("INSERT INTO pieces VALUES (?)")?;
    let mut rest = text;
    while !rest.is_empty() {
        proceed()?;
        let most = rest.floor_char_boundary(PIECE_BYTES);
        let gap = rest[..most].rfind(|c: char| !c.is_alphanumeric()).filter(|at| *at > most / 2);
        let (piece, after) = rest.split_at(gap.filter(|_| most < rest.len()).unwrap_or(most));
        insert.execute([separated(piece)])?;
        rest = after;
    }
    let sql = "SELECT snippet(pieces, 0, '>>>', '<<<', '...', 32) FROM pieces WHERE pieces MATCH ?1
                 AND rowid = (SELECT rowid FROM pieces WHERE pieces MATCH ?1 ORDER BY rank LIMIT 1)";
    let found =
        scratch.query_row(sql, [match_expression(query, true)], |row| row.get::<_, String>(0));
    // A phrase that lies across two pieces is in neither.
    let shown = found.optional()?.unwrap_or_else(|| hermes_core::preview(text));
    Ok(shown.chars().filter(|character| *character != SEPARATOR).take(600).collect())
}

/// Thai, kana, Han and Hangul (whose particles are joined to their words).
fn is_unspaced_script(character: char) -> bool {
    matches!(character, '\u{0e00}'..='\u{0e7f}' | '\u{3040}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}')
}

/// How a term of a query is joined to those before it. NOT binds tightest, and OR loosest.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Joint {
    And,
    Or,
    Not,
}

/// A word or a phrase.
pub(crate) struct Term {
    /// The first term's has no meaning.
    pub joint: Joint,
    pub text: String,
    pub is_prefix: bool,
}

pub(crate) fn terms(query: &str) -> Vec<Term> {
    const MAX_TERMS: usize = 64;
    let text = separated(&query.replace('\0', " "));
    let pieces = text.split('"').enumerate().flat_map(|(index, piece)| match index % 2 {
        0 => piece.split_whitespace().map(|word| (word, false)).collect(),
        _ => vec![(piece, true)],
    });
    let (mut terms, mut joint) = (Vec::new(), Joint::And);
    for (text, is_phrase) in pieces.take(MAX_TERMS) {
        match text {
            "AND" if !is_phrase => joint = Joint::And,
            "OR" if !is_phrase => joint = Joint::Or,
            "NOT" if !is_phrase => joint = Joint::Not,
            _ if text.chars().any(char::is_alphanumeric) => terms.push(Term {
                joint: std::mem::replace(&mut joint, Joint::And),
                text: text.to_owned(),
                is_prefix: !is_phrase && text.ends_with('*'),
            }),
            _ => {}
        }
    }
    terms
}

/// Quotes every term, so that no text can be an FTS5 syntax error or name a column. With `any`,
/// it matches any term that is not excluded.
pub(crate) fn match_expression(query: &str, any: bool) -> String {
    let mut expression = String::new();
    for Term { joint, text, is_prefix } in terms(query) {
        expression += match joint {
            _ if expression.is_empty() => "",
            Joint::Not if any => continue,
            Joint::And if !any => " AND ",
            Joint::And | Joint::Or => " OR ",
            Joint::Not => " NOT ",
        };
        expression += &format!("\"{text}\"{}", if is_prefix { "*" } else { "" });
    }
    expression
}

/// The stems of each text, with their positions from 0, as SQLite's index has them.
pub(crate) fn stems(texts: &[String]) -> Result<Vec<Vec<(u32, String)>>> {
    let scratch = scratch_index()?;
    for (number, text) in (0_u32..).zip(texts) {
        let sql = "INSERT INTO pieces (rowid, text) VALUES (?, ?)";
        scratch.execute(sql, params![number, separated(text)])?;
    }
    scratch
        .execute_batch("COMMIT; CREATE VIRTUAL TABLE words USING fts5vocab (pieces, instance)")?;
    let mut stems = vec![Vec::new(); texts.len()];
    let mut select = scratch.prepare("SELECT doc, offset, term FROM words")?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        // The stemmer can cut a character in two.
        let stem = String::from_utf8_lossy(row.get_ref(2)?.as_bytes().unwrap_or_default());
        stems[row.get::<_, u32>(0)? as usize].push((row.get(1)?, stem.into_owned()));
    }
    stems.iter_mut().for_each(|stems| stems.sort_unstable());
    Ok(stems)
}

/// An index in memory, in an open transaction.
fn scratch_index() -> Result<Connection> {
    let scratch = Connection::open_in_memory()?;
    scratch.execute_batch(
        "CREATE VIRTUAL TABLE pieces USING fts5 (text, tokenize = 'porter unicode61 remove_diacritics 2');
         BEGIN",
    )?;
    Ok(scratch)
}
