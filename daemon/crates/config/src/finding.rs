//! Something to tell the operator about the configuration, and where it is.

use std::fmt;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Note,
    Warning,
    Error,
}

/// A file, and a line in it when one is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: PathBuf,
    pub line: Option<usize>,
}

impl Place {
    pub fn new(file: &Path, line: Option<usize>) -> Self {
        Self { file: file.to_owned(), line }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.file.display())?;
        self.line.map_or(Ok(()), |line| write!(out, ":{line}"))
    }
}

/// One line of `config check` or `doctor`. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub severity: Severity,
    pub place: Option<Place>,
    pub message: String,
    pub kind: FindingKind,
}

/// What code needs to know about a finding, so that nothing has to read its message.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FindingKind {
    /// A value that its key cannot take. `cause` leaves out what happens as a result.
    UnusableValue {
        cause: String,
    },
    /// A `${...}` that stays as written.
    UnfilledReference {
        written: String,
    },
    Other,
}

impl Finding {
    pub fn error(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            place: None,
            message: message.into(),
            kind: FindingKind::Other,
        }
    }

    pub fn warning(message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(message) }
    }

    pub fn note(message: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::error(message) }
    }

    pub fn at(self, place: impl Into<Option<Place>>) -> Self {
        Self { place: place.into(), ..self }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place {
            Some(place) => write!(out, "{place}: {}", self.message),
            None => out.write_str(&self.message),
        }
    }
}

/// What is wrong with a text, before it is known which file the text came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Flaw {
    pub line: Option<usize>,
    pub cause: String,
}

impl Flaw {
    pub fn new(line: impl Into<Option<usize>>, cause: impl Into<String>) -> Self {
        Self { line: line.into(), cause: cause.into() }
    }

    pub fn in_file(&self, file: &Path, severity: Severity) -> Finding {
        Finding { severity, ..Finding::error(&self.cause) }.at(Place::new(file, self.line))
    }
}
