//! The keys of Python Hermes, so that one that hermesd ignores is not taken for a typing slip.

use super::Kind;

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

pub(crate) fn all() -> impl Iterator<Item = (&'static str, Kind)> {
    include_str!("python.tsv").lines().filter_map(|row| {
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
    })
}

pub(crate) fn kind(path: &str) -> Option<Kind> {
    all().find(|(known, _)| *known == path).map(|(_, kind)| kind)
}

/// Whether `path` is one of its keys, a section of them, or inside a list or map that users fill.
pub(crate) fn knows(path: &str) -> bool {
    use crate::path::is_within;
    OPEN_SECTIONS.iter().any(|section| is_within(path, section))
        || all().any(|(known, kind)| {
            is_within(known, path)
                || matches!(kind, Kind::List | Kind::Map | Kind::Any) && is_within(path, known)
        })
}
