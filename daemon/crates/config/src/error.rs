use std::io::{self, ErrorKind};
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
    #[error("Cannot {action} {}: {cause}.{}", path.display(), remedy(cause))]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        let path = path.to_owned();
        move |cause| Self::Io { action, path, cause }
    }
}

fn remedy(cause: &io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => " Free some space and try again.",
        ErrorKind::ReadOnlyFilesystem => " Mount it writable, or change the setting at its source.",
        ErrorKind::PermissionDenied => " Give hermesd's user access to it and try again.",
        _ => "",
    }
}
