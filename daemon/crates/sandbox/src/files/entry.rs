//! What a file operation finds at a path.

use std::path::PathBuf;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Missing,
    File,
    Directory,
    /// A device, pipe or socket. It is never opened.
    Special,
    Unreadable,
}

/// What is at a path.
#[derive(Debug)]
pub struct Entry {
    pub kind: Kind,
    pub size: u64,
    pub mode: u32,
    /// Absolute, with every link followed.
    pub path: PathBuf,
    /// Where the link itself is, if the path names one. Otherwise the same as `path`.
    pub own_path: PathBuf,
    /// The home directory of the sandbox's user.
    pub home: Option<PathBuf>,
    /// The files asked for by name that lie beside or above this one, nearest first.
    pub nearby: Vec<PathBuf>,
    /// A file's content, or only its start unless `whole`.
    pub bytes: Vec<u8>,
    pub whole: bool,
    /// Names in a directory, or beside a missing file; sorted, and at most 1,000.
    pub names: Vec<String>,
}
