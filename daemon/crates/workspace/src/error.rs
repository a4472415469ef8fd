use std::io;

use hermes_sandbox::files::FileError;
use hermes_store::StoreError;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} is a home directory or holds one; start the run in a project's directory")]
    Home(String),
    #[error("{0} no longer exists")]
    Missing(String),
    #[error(
        "the directory has more than {0} files; start the run in a smaller one, or ignore some"
    )]
    TooManyFiles(usize),
    #[error("will not write {path}: {reason}")]
    Refused { path: String, reason: &'static str },
    #[error("the run worked on `{0}`, and the settings now lead elsewhere")]
    Elsewhere(String),
    /// In the words of git, or of the script that runs it.
    #[error("{0}")]
    Failed(String),
    #[error("it did not finish in {0} seconds")]
    TimedOut(u64),
    #[error("the run was stopped")]
    Stopped,
    #[error("the sandbox gave an unreadable reply; it needs bash, git and the GNU tools")]
    Garbled,
    #[error("the checkpoint store cannot be used: {0}")]
    Checkpoints(#[source] io::Error),
    #[error("lost the connection to the sandbox: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sandbox(#[from] hermes_sandbox::Error),
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("a bug in hermesd ended the work; the daemon's log has the details")]
    Panicked(#[from] tokio::task::JoinError),
}
