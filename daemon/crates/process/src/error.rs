use std::io;
use std::path::PathBuf;

/// Why a program did not start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot start {program}: {source}")]
    Program { program: String, source: io::Error },
    #[error("cannot enter {}: {source}", path.display())]
    Directory { path: PathBuf, source: io::Error },
    #[error("cannot {step}: {source}")]
    Confinement { step: String, source: io::Error },
    #[error("cannot supervise a process: {0}")]
    Supervisor(#[from] io::Error),
}

impl Error {
    /// Whether the program is not installed.
    pub fn is_not_found(&self) -> bool {
        matches!(self, Self::Program { source, .. } if source.kind() == io::ErrorKind::NotFound)
    }
}
