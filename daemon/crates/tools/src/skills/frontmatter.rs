//! Splits a SKILL.md into its YAML frontmatter and its Markdown body.

use serde_json::{Map, Value};

const MAX_BYTES: usize = 64 * 1024;
/// Every skill's fields stay in memory, so aliases get less room than in config.yaml.
const MAX_EXPANDED_BYTES: usize = 4 * MAX_BYTES;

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
    // The commonest slip is an unquoted `: ` in the description, which need not cost the rest.
    let fields = hermes_config::parse_yaml(text).or_else(|error| {
        hermes_config::parse_yaml(&quote_description(text))
            .map_err(|_| format!("the frontmatter is not usable: {error}"))
    })?;
    if fields.to_string().len() > MAX_EXPANDED_BYTES {
        return Err("the frontmatter's aliases expand to more than 256 KiB".to_owned());
    }
    Ok(fields)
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
    text.contains(|c: char| !c.is_whitespace() && !c.is_control()).then_some(text)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aliases_cannot_make_a_skill_large() {
        let text =
            format!("---\nname: n\na: &a {}\nb: [{}]\n---\n", "x,".repeat(5000), "*a,".repeat(99));
        let document = parse(&text);
        assert_eq!(document.fields, serde_json::json!({"name": "n"}));
        assert!(document.flaw.unwrap().contains("256 KiB"));
    }

    #[test]
    fn a_name_of_control_characters_is_no_name() {
        assert_eq!(text(&parse("---\nname: \"\\e \\0\"\n---").fields["name"]), None);
    }
}
