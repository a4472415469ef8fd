//! Text as the full-text index takes it, and the excerpt that shows a match.

use rusqlite::{Connection, OptionalExtension};

use crate::Result;

/// A zero-width space, which ends a word for the index.
const SEPARATOR: char = '\u{200b}';
/// SQLite's `snippet` takes time by the square of a text's matches, so it gets pieces of this size.
const PIECE_BYTES: usize = 1024;

/// The index knows whole words. Where a script has no spaces, each character becomes a word, and
/// what is searched for becomes a phrase of them.
pub(super) fn separated(text: &str) -> String {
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
pub(super) fn snippet(text: &str, query: &str, proceed: impl Fn() -> Result<()>) -> Result<String> {
    let scratch = Connection::open_in_memory()?;
    scratch.execute_batch(
        "CREATE VIRTUAL TABLE pieces USING fts5 (text, tokenize = 'porter unicode61 remove_diacritics 2');
         BEGIN",
    )?;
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

/// Quotes every term, so that no text can be an FTS5 syntax error or name a column. With `any`,
/// it matches any term that is not excluded.
pub(super) fn match_expression(text: &str, any: bool) -> String {
    const MAX_TERMS: usize = 64;
    let text = separated(&text.replace('\0', " "));
    let terms = text.split('"').enumerate().flat_map(|(index, piece)| match index % 2 {
        0 => piece.split_whitespace().map(|word| (word, false)).collect(),
        _ => vec![(piece, true)],
    });
    let (mut expression, mut operator) = (String::new(), "AND");
    for (term, is_phrase) in terms.take(MAX_TERMS) {
        if !is_phrase && matches!(term, "AND" | "OR" | "NOT") {
            operator = term;
        } else if term.chars().any(char::is_alphanumeric) {
            let joint = std::mem::replace(&mut operator, "AND");
            if any && joint == "NOT" && !expression.is_empty() {
                continue;
            }
            if !expression.is_empty() {
                expression += &format!(" {} ", if any { "OR" } else { joint });
            }
            let star = if !is_phrase && term.ends_with('*') { "*" } else { "" };
            expression += &format!("\"{term}\"{star}");
        }
    }
    expression
}
