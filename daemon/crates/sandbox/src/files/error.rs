//! Why a file operation fails.

use std::io;
use std::time::Duration;

pub(super) const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug, thiserror::Error)]
pub enum FileError {
    /// The operation's own reason, such as a denied permission.
    #[error("{0}")]
    Failed(String),
    #[error("the pattern is not valid: {0}")]
    Pattern(String),
    #[error(
        "the sandbox gave an unreadable reply; file tools need bash, GNU coreutils, grep and find there"
    )]
    Garbled,
    #[error("the file operation did not finish in {} seconds; try a narrower path", TIMEOUT.as_secs())]
    TimedOut,
    #[error("the run was stopped")]
    Stopped,
    #[error("lost the connection to the sandbox: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Sandbox(#[from] crate::Error),
}
