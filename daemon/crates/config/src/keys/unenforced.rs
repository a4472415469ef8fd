//! The limits, protections and routes of Python Hermes that hermesd does not apply.

use serde_json::Value;

use super::Kind;
use crate::{path, scalar};

/// One row of unenforced.tsv.
pub(crate) struct Rule {
    /// A variable, or a path in which `*` stands for any name.
    pub key: &'static str,
    /// Words, and `>=N` for numbers.
    harmless: &'static str,
    /// The sibling key that turns this one off when it is false.
    switch: &'static str,
    pub instead: &'static str,
}

/// The rows whose keys the table does not declare.
pub(crate) fn rules() -> impl Iterator<Item = Rule> {
    let rows = include_str!("unenforced.tsv").lines().filter(|row| !row.starts_with('#'));
    let rules = rows.filter_map(|row| {
        let [key, harmless, switch, instead] = row.split('\t').collect::<Vec<_>>()[..] else {
            return None;
        };
        Some(Rule { key, harmless, switch, instead })
    });
    rules.filter(|rule| !rule.is_declared())
}

impl Rule {
    fn is_declared(&self) -> bool {
        let key = self.key.trim_end_matches(".*");
        // A declared map of entries says nothing about which of their fields are read.
        let is_entry_field = key.contains('*');
        super::for_variable(key).is_some()
            || super::spellings().any(|(spelling, spec)| {
                // Under `section.*`, `matches` leaves out the declared keys one by one.
                path::is_within(spelling, self.key)
                    || !is_entry_field
                        && matches!(spec.kind, Kind::Map | Kind::TextMap)
                        && path::is_within(key, spelling)
            })
    }

    /// The places in `tree` where the key asks for something.
    pub fn matches(&self, tree: &Value) -> Vec<path::Steps> {
        let mut found = vec![(Vec::new(), tree, tree)];
        for step in self.key.split('.') {
            let mut below = Vec::new();
            for (steps, _, node) in found {
                let entries = node.as_object().into_iter().flatten();
                for (name, child) in entries.filter(|(name, _)| step == "*" || *name == step) {
                    below.push(([&steps[..], std::slice::from_ref(name)].concat(), node, child));
                }
            }
            found = below;
        }
        // A row with listed values is about a scalar, and leaves a section to the rows below it.
        let is_section = |value: &Value| value.is_object() && self.harmless != "-";
        found.retain(|(_, parent, value)| {
            flag(&parent[self.switch]) != Some(false) && !is_section(value) && self.asks(value)
        });
        let steps = found.into_iter().map(|(steps, ..)| steps);
        steps.filter(|steps| super::find(&path::display(steps)).is_none()).collect()
    }

    /// Whether `value` would have an effect.
    pub fn asks(&self, value: &Value) -> bool {
        match value {
            Value::Array(items) => items.iter().any(|item| self.asks(item)),
            Value::Object(entries) => entries.values().any(|item| self.asks(item)),
            _ => !scalar::is_empty(value) && !self.harmless.split(' ').any(|word| is(value, word)),
        }
    }
}

fn flag(value: &Value) -> Option<bool> {
    crate::parse_bool(&scalar::text(value)?)
}

fn is(value: &Value, word: &str) -> bool {
    let text = scalar::text(value).unwrap_or_default();
    match word.strip_prefix(">=") {
        Some(least) => text.parse::<f64>().ok() >= least.parse().ok(),
        None => {
            text.trim().eq_ignore_ascii_case(word)
                || flag(value).is_some_and(|flag| Some(flag) == crate::parse_bool(word))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_has_four_columns() {
        for row in include_str!("unenforced.tsv").lines().filter(|row| !row.starts_with('#')) {
            assert_eq!(row.split('\t').count(), 4, "{row}");
        }
    }

    #[test]
    fn a_row_has_no_effect_once_its_key_is_declared() {
        let is_declared = |key| Rule { key, harmless: "-", switch: "-", instead: "" }.is_declared();
        for key in ["terminal.timeout", "terminal", "terminal.docker_env.*", "TERMINAL_TIMEOUT"] {
            assert!(is_declared(key), "{key}");
        }
        for key in ["terminal.other", "mcp_servers.*.other", "model.other"] {
            assert!(!is_declared(key), "{key}");
        }
    }
}
