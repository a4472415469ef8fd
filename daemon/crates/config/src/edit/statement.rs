//! What a change tells its author, and the lines in which that is said.

use std::path::Path;

#[derive(Debug)]
pub(crate) enum Statement {
    /// A key, with its masked value, or a variable.
    Set {
        key: String,
        value: Option<String>,
    },
    Unset {
        key: String,
    },
    Saved,
    Undid {
        id: u64,
    },
    /// A bare `model` went to `model.default`, beside this many other keys.
    Redirected {
        siblings: usize,
    },
    /// An undo gave a key its old value, or removed it.
    Restored {
        key: String,
        value: Option<String>,
        file: String,
    },
    PythonOnlyKey {
        key: String,
    },
    UnknownKey {
        key: String,
        suggestion: Option<String>,
    },
}

impl Statement {
    /// `file` is the one that was changed. A dry run confirms nothing.
    pub fn lines(&self, file: &Path, dry_run: bool) -> Vec<String> {
        let file = file.display();
        let saved = if dry_run { "it would be saved anyway" } else { "it was saved anyway" };
        let confirm = |done: String| Vec::from_iter((!dry_run).then(|| format!("✓ {done}")));
        match self {
            Self::Set { key, value: Some(value) } => {
                confirm(format!("Set {key} = {value} in {file}"))
            }
            Self::Set { key, value: None } => confirm(format!("Set {key} in {file}")),
            Self::Unset { key } => confirm(format!("Unset {key} from {file}")),
            Self::Saved => confirm(format!("Saved {file}")),
            Self::Undid { id } => confirm(format!("Undid change {id}")),
            Self::Redirected { siblings } => confirm(format!(
                "Redirecting bare 'model' to 'model.default' (preserving {siblings} existing model sub-key(s))"
            )),
            Self::Restored { key, value: Some(value), file } => {
                vec![format!("  {key} = {value} in {file}")]
            }
            Self::Restored { key, value: None, file } => {
                vec![format!("  {key} removed from {file}")]
            }
            Self::PythonOnlyKey { key } => vec![format!(
                "⚠ '{key}' is a Python Hermes setting that hermesd does not read — {saved}."
            )],
            Self::UnknownKey { key, suggestion } => {
                let mut lines = vec![
                    format!("⚠ '{key}' is not a recognized config key — {saved},"),
                    "  but Hermes may not read it.".to_owned(),
                ];
                lines.extend(suggestion.iter().map(|meant| format!("  Did you mean: {meant}")));
                lines
            }
        }
    }
}
