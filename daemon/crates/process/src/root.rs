use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// A file system that holds only what is listed, besides `/proc` and a few devices.
///
/// No symlink is followed on the way to any of these paths, so a program that plants one cannot
/// have something else shown.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Root {
    /// Parents first. One that has vanished is left out.
    pub parts: Vec<Part>,
    /// Symlinks to make, as (link, target). None lies in a part that is the host's.
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Directories and symlinks that cannot be renamed or removed.
    pub pinned: Vec<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub path: PathBuf,
    pub content: Content,
}

/// What a [`Part`] shows. What [`Mounts`](crate::Mounts) hide or make read-only stays so.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Content {
    /// What the host has at the same path.
    ReadOnly,
    Writable,
    /// Another directory, which may be a hidden one.
    Private(PathBuf),
    /// An empty directory in place of the one that an earlier part shows.
    Empty,
    /// A file that cannot be opened, in place of the file or socket that an earlier part shows.
    Blocked,
}
