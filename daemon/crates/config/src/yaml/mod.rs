//! config.yaml as PyYAML reads it: YAML 1.1 scalars, anchors, merge keys and repeated keys.

mod document;
mod emit;
#[cfg(test)]
mod fuzz;
mod indent;
mod load;
mod plain;
mod rewrite;

use std::sync::Arc;

use serde_json::Value;

pub(crate) use document::{Document, MAX_DEPTH};
pub(crate) use emit::block;
pub(crate) use rewrite::rewrite;

use crate::finding::Flaw;

impl Document {
    pub fn parse(text: &str) -> Result<Self, Flaw> {
        let document = load::load(text).or_else(|flaw| indent::load_leniently(text, flaw))?;
        match *document.tree {
            Value::Object(_) => Ok(document),
            Value::Null => Ok(Self::default()),
            ref other => {
                let found = if other.is_array() { "a list" } else { "a single value" };
                let cause = format!("the top level is {found}, but must be `key: value` lines");
                Err(Flaw::new(document.lines.line, cause))
            }
        }
    }

    pub fn into_tree(self) -> Value {
        Arc::unwrap_or_clone(self.tree)
    }

    pub fn line(&self, steps: &[String]) -> Option<usize> {
        let lines = steps.iter().try_fold(&self.lines, |lines, step| lines.child(step))?;
        Some(lines.line)
    }
}

/// Reads a YAML map as config.yaml is read, within the same limits. An error is `line N: cause`.
pub fn parse_yaml(text: &str) -> Result<Value, String> {
    Document::parse(text).map(Document::into_tree).map_err(|flaw| match flaw.line {
        Some(line) => format!("line {line}: {}", flaw.cause),
        None => flaw.cause,
    })
}

/// The list or map that `literal` spells.
pub(crate) fn parse_collection(literal: &str) -> Option<Value> {
    load::load(literal)
        .ok()
        .map(Document::into_tree)
        .filter(|tree| tree.is_array() || tree.is_object())
}
