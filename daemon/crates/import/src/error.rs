//! Why an import failed.

use hermes_store::{Refusal, StoreError};

/// Why an import ended early. What it had stored by then stays.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("a session changed while it was imported, or another import is running; try again")]
    Overtaken,
    #[error("{0} changed while it was read; stop Python Hermes, and try again")]
    SourceChanged(&'static str),
    #[error("the import was broken off")]
    Abandoned,
    #[error(transparent)]
    Store(StoreError),
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Refused(Refusal::Stale | Refusal::SessionExists(_)) => Self::Overtaken,
            other => Self::Store(other),
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
