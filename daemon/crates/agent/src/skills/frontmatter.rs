//! Splits a SKILL.md into its YAML frontmatter and its Markdown body.

use serde_json::{Map, Value};

const MAX_BYTES: usize = 64 * 1024;

pub(super) struct Document<'a> {
    pub fields: Value,
    pub body: &'a str,
    /// Why the frontmatter could only be read as plain `key: value` lines, or not at all.
    pub flaw: Option<String>,
}

/// `text` has no byte-order mark, and `\n` line ends.
pub(super) fn parse(text: &str) -> Document<'_> {
    let without = |flaw| Document { fields: Value::Null, body: text, flaw };
    let start = text.len() - text.trim_start_matches('\n').len();
    let mut lines = text[start..].split_inclusive('\n');
    let Some(opening) = lines.next().filter(|line| line.trim_end() == "---") else {
        return without(None);
    };
    let mut end = start + opening.len();
    for line in lines {
        if matches!(line.trim_end(), "---" | "...") {
            // With the opening line, so that errors count lines as the file does.
            let (fields, flaw) = match yaml(&text[..end]) {
                Ok(fields) => (fields, None),
                Err(flaw) => (plain_lines(&text[..end]), Some(flaw)),
            };
            return Document { fields, body: &text[end + line.len()..], flaw };
        }
        end += line.len();
    }
    without(Some("the frontmatter has no closing `---` line".to_owned()))
}

fn yaml(text: &str) -> Result<Value, String> {
    if text.len() > MAX_BYTES {
        return Err("the frontmatter is larger than 64 KiB".to_owned());
    }
    match hermes_config::parse_yaml(text) {
        Ok(fields) => Ok(fields),
        // The commonest slip is an unquoted `: ` in the description, which need not cost the rest.
        Err(error) => hermes_config::parse_yaml(&quote_description(text))
            .map_err(|_| format!("the frontmatter is not usable: {error}")),
    }
}

fn quote_description(text: &str) -> String {
    let quote = |line: &str| match line.strip_prefix("description: ") {
        Some(value) if !value.starts_with(['>', '|']) => {
            format!("description: {}", Value::from(value.trim()))
        }
        _ => line.to_owned(),
    };
    text.lines().map(quote).collect::<Vec<_>>().join("\n")
}

/// Enough to find and list a skill whose YAML is broken. It declares nothing.
fn plain_lines(text: &str) -> Value {
    let pairs = text.lines().filter_map(|line| line.split_once(':'));
    let kept = pairs.filter(|(key, _)| matches!(*key, "name" | "description" | "platforms"));
    let fields: Map<String, Value> = kept
        .map(|(key, value)| (key.to_owned(), value.trim().trim_matches(['"', '\'']).into()))
        .collect();
    fields.into()
}

/// A scalar as text, unless it is blank.
pub(super) fn text(value: &Value) -> Option<String> {
    let text = match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Number(_) | Value::Bool(_) => value.to_string(),
        _ => return None,
    };
    (!text.is_empty()).then_some(text)
}

/// The first of `keys` that `map` has as text.
pub(super) fn text_at(map: &Value, keys: &[&str]) -> Option<String> {
    keys.iter().find_map(|key| text(&map[key]))
}

/// A list's items; anything else counts as a list of one.
pub(super) fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        single => std::slice::from_ref(single),
    }
}

/// A list of words, also when written as `a, b`.
pub(super) fn words(value: &Value) -> Vec<String> {
    let texts: Vec<String> = items(value).iter().filter_map(text).collect();
    let parts = texts.iter().flat_map(|text| text.split(','));
    parts
        .map(|part| part.trim_matches([' ', '[', ']', '"', '\'']))
        .filter(|part| !part.is_empty())
        .map(str::to_owned)
        .collect()
}
