use std::io;
use std::path::{Path, PathBuf};

use crate::Finding;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Config key not set: {0}")]
    NotSet(String),
    #[error("Profile '{0}' does not exist. Create it with `hermesctl profile create {0}`.")]
    NoProfile(String),
    /// The request is wrong whatever the files hold.
    #[error("{0}")]
    Invalid(String),
    /// The request is sound, but a guard or the state of the files stands in its way.
    #[error("{0}")]
    Refused(String),
    #[error("{0}\nNothing was changed. Mend the file first; `hermesctl config check` tests it.")]
    Broken(Finding),
    #[error("Cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.to_owned();
        move |cause| Self::Io { action, path, cause }
    }
}
