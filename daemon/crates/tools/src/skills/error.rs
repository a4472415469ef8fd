//! Why a skill cannot be found, read or changed.

use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum SkillError {
    /// `available` has the nearest names first.
    #[error("there is no skill named `{name}`; `hermesctl skills list` shows them all")]
    Unknown { name: String, available: Vec<String> },
    #[error("`{name}` could mean {}; give one of those paths", matches.join(" or "))]
    Ambiguous { name: String, matches: Vec<String> },
    #[error("the skill `{0}` is turned off by skills.disabled or skills.platform_disabled")]
    Disabled(String),
    #[error("the skill `{0}` is not for Linux, according to its `platforms`")]
    Unsupported(String),
    #[error("the skill has no file `{path}`")]
    NoSuchFile { path: String, available: Vec<String> },
    /// A change that was asked for breaks a rule.
    #[error("{0}")]
    Invalid(String),
    #[error("cannot use {}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error(transparent)]
    Store(#[from] hermes_store::StoreError),
    #[error("the work on the skill was interrupted")]
    Interrupted(#[from] tokio::task::JoinError),
}

/// For `map_err`.
pub(super) fn at(path: &Path) -> impl FnOnce(io::Error) -> SkillError {
    move |source| SkillError::Io { path: path.to_owned(), source }
}
