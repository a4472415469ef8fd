//! Whose jobs are listed and changed.

use std::path::PathBuf;

use hermes_core::Author;
use hermes_runs::UserRuns;

use super::engine::Engine;

/// A profile's jobs as one caller sees them. The door checks the caller's scopes.
pub struct Jobs {
    pub(super) engine: Engine,
    pub(super) user: UserRuns,
    pub(super) author: Author,
    /// An admin sees every user's jobs.
    pub(super) sees_all: bool,
    /// The only directories that the caller may name, if there is a limit.
    pub(super) workdirs: Option<Vec<PathBuf>>,
    /// For a job that names none, where `terminal.cwd` may be beyond the caller's reach.
    pub(super) own_workdir: Option<PathBuf>,
}
