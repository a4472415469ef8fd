//! Dotted key paths, and finding them in a tree.

use serde_json::Value;

use crate::{Error, Result, yaml};

/// YAML allows a key 1,024 characters, and quoting can double them.
const MAX_STEP_BYTES: usize = 500;

/// The keys and list indexes that lead to a value.
pub(crate) type Steps = Vec<String>;

/// Splits `a.b\.c[1]` into `a`, `b.c` and `1`.
pub(crate) fn parse(key: &str) -> Result<Steps> {
    let invalid =
        |why| Error::Invalid(format!("Invalid config key: '{}' {why}", key.escape_debug()));
    let mut parts = vec![String::new()];
    let mut chars = key.chars().peekable();
    while let Some(mut next) = chars.next() {
        match next {
            '.' => {
                parts.push(String::new());
                continue;
            }
            '\\' => next = chars.next_if(|next| matches!(next, '.' | '\\')).unwrap_or(next),
            _ => {}
        }
        if let Some(part) = parts.last_mut() {
            part.push(next);
        }
    }
    let steps: Steps = parts.iter().flat_map(|part| split_indexes(part)).collect();
    if steps.iter().any(String::is_empty) {
        Err(invalid("has an empty part; write a literal dot as '\\.'"))
    } else if steps.iter().any(|step| step.trim() != step || step.contains(char::is_control)) {
        Err(invalid("has a control character, or spaces around a part"))
    } else if steps.iter().any(|step| step.len() > MAX_STEP_BYTES) {
        Err(invalid("has a part that is longer than 500 bytes"))
    } else if steps.len() >= yaml::MAX_DEPTH {
        Err(invalid("is nested too deeply"))
    } else {
        Ok(steps)
    }
}

fn split_indexes(mut part: &str) -> Steps {
    let mut steps = Vec::new();
    while let Some((name, index)) = part.strip_suffix(']').and_then(|rest| rest.rsplit_once('['))
        && index.parse::<i64>().is_ok()
    {
        steps.push(index.to_owned());
        part = name;
    }
    steps.push(part.to_owned());
    steps.reverse();
    steps
}

/// The path as [`parse`] takes it.
pub(crate) fn display(steps: &[String]) -> String {
    let escaped = steps.iter().map(|step| step.replace('\\', "\\\\").replace('.', "\\."));
    escaped.collect::<Vec<_>>().join(".")
}

/// The steps of a path from the key table.
pub(crate) fn declared(path: &str) -> Steps {
    path.split('.').map(str::to_owned).collect()
}

/// Whether `path` is `section` or lies below it.
pub(crate) fn is_within(path: &str, section: &str) -> bool {
    path.strip_prefix(section).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// The position that `step` names in a list; negative ones count from the end.
pub(crate) fn index(step: &str, length: usize) -> Option<usize> {
    let index: isize = step.parse().ok()?;
    let index = usize::try_from(index).ok().or_else(|| length.checked_add_signed(index))?;
    (index < length).then_some(index)
}

pub(crate) fn child<'t>(node: &'t Value, step: &str) -> Option<&'t Value> {
    match node {
        Value::Object(entries) => entries.get(step),
        Value::Array(items) => items.get(index(step, items.len())?),
        _ => None,
    }
}

pub(crate) fn get<'t>(tree: &'t Value, steps: &[impl AsRef<str>]) -> Option<&'t Value> {
    steps.iter().try_fold(tree, |node, step| child(node, step.as_ref()))
}

/// Fits `steps` to `tree`: the longest key that exists with dots in it is taken whole.
pub(crate) fn resolve(tree: &Value, mut steps: &[String]) -> Steps {
    let mut resolved = Vec::new();
    let mut node = Some(tree);
    while !steps.is_empty() {
        let exists =
            |&count: &usize| node.is_some_and(|node| node.get(steps[..count].join(".")).is_some());
        let count = (2..=steps.len()).rev().find(exists).unwrap_or(1);
        let mut step = steps[..count].join(".");
        if let Some(position) =
            node.and_then(Value::as_array).and_then(|items| index(&step, items.len()))
        {
            step = position.to_string();
        }
        node = node.and_then(|node| child(node, &step));
        resolved.push(step);
        steps = &steps[count..];
    }
    resolved
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn escapes_and_indexes_are_read() {
        assert_eq!(parse(r"a.m-1\.5.b[1][-1].c").unwrap(), ["a", "m-1.5", "b", "1", "-1", "c"]);
        assert_eq!(parse("models.opus[1m]").unwrap(), ["models", "opus[1m]"]);
    }

    #[test]
    fn empty_and_padded_parts_are_refused() {
        for key in ["", "a..b", "a.", ".a", " a", "a. b", "[0]", "a\nb"] {
            assert!(parse(key).is_err(), "{key}");
        }
    }

    #[test]
    fn an_existing_key_with_dots_is_taken_whole() {
        let tree = json!({"m": {"gpt-4": {}, "gpt-4.1": {"list": [1, 2]}}});
        let steps = resolve(&tree, &parse("m.gpt-4.1.list.-1").unwrap());
        assert_eq!(steps, ["m", "gpt-4.1", "list", "1"]);
    }

    #[test]
    fn the_longest_part_can_be_written() {
        let name = "'".repeat(MAX_STEP_BYTES);
        assert!(parse(&name).is_ok() && parse(&format!("{name}a")).is_err());
        let tree = json!({ name: 1 });
        assert_eq!(yaml::parse_yaml(&yaml::block(&tree)), Ok(tree));
    }
}
