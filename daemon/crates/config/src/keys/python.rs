//! The keys of Python Hermes, so that one that hermesd ignores is not taken for a typing slip.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use super::Kind;
use crate::path::is_within;

/// Sections under which Python Hermes takes any key.
const OPEN_SECTIONS: [&str; 10] = [
    "checkpoints",
    "discord",
    "goals",
    "matrix",
    "mattermost",
    "model_catalog",
    "slack",
    "telegram",
    "display.platforms",
    "moa.presets",
];

static KINDS: LazyLock<BTreeMap<&str, Kind>> = LazyLock::new(|| {
    let rows = include_str!("python.tsv").lines().filter_map(|row| {
        let (path, kind) = row.split_once('\t')?;
        let kind = match kind {
            "bool" => Kind::Bool,
            "int" | "float" => Kind::Number,
            "string" => Kind::Text,
            "list" => Kind::List,
            "map" => Kind::Map,
            _ => Kind::Any,
        };
        Some((path, kind))
    });
    rows.collect()
});

pub(crate) fn paths() -> impl Iterator<Item = &'static str> {
    KINDS.keys().copied()
}

pub(crate) fn kind(path: &str) -> Option<Kind> {
    KINDS.get(path).copied()
}

/// Whether `path` is one of its keys, a section of them, or inside a list or map that users fill.
pub(crate) fn knows(path: &str) -> bool {
    let below = format!("{path}.");
    let is_section =
        KINDS.range(below.as_str()..).next().is_some_and(|(known, _)| known.starts_with(&below));
    let mut above = path.match_indices('.').filter_map(|(dot, _)| kind(&path[..dot]));
    KINDS.contains_key(path)
        || is_section
        || above.any(|kind| matches!(kind, Kind::List | Kind::Map | Kind::Any))
        || OPEN_SECTIONS.iter().any(|section| is_within(path, section))
}

/// Whether it reads or writes this field in a provider's or a fallback's entry.
pub(crate) fn knows_entry_field(name: &str) -> bool {
    ["provider", "context_length", "reasoning_echo", "supports_vision", "max_output_tokens"]
        .contains(&name)
}
