//! Changes to the user's two files, worked out in memory before anything is written.

mod clone;
mod coerce;
mod draft;
pub(crate) mod known;
mod managed;
mod report;
pub(crate) mod route;
mod set;
mod statement;
pub(crate) mod tree;
mod undo;
mod unset;

use std::path::PathBuf;

pub(crate) use draft::{Draft, Texts};
pub(crate) use managed::require_unpackaged;
pub(crate) use statement::Statement;
pub(crate) use tree::put;

use crate::Environment;

/// Who asks for a change.
#[derive(Clone, Default)]
pub struct Author {
    /// For the history.
    pub name: String,
    /// Of the socket's client, if one asked for the change.
    pub uid: Option<u32>,
    /// The environment in which warnings about other layers are worked out.
    pub environment: Option<Environment>,
    /// Show the diff and write nothing.
    pub dry_run: bool,
}

impl From<&str> for Author {
    fn from(name: &str) -> Self {
        Self { name: name.to_owned(), ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SetOptions {
    /// Let a scalar replace a section, and skip the notice about an unknown key.
    pub force: bool,
    /// Write to `.env` whatever the name.
    pub env: bool,
    /// Add the value to the list at the key.
    pub append: bool,
}

/// What a change did. It holds no secret.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The file that the key was routed to.
    pub file: PathBuf,
    pub(crate) statements: Vec<Statement>,
    /// The statements in words: the confirmation, then any notice about the key.
    pub lines: Vec<String>,
    /// What else was written.
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
    /// For a dry run, the masked changes.
    pub diff: String,
}
