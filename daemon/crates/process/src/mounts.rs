use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What one confined program may see. Without a `root`, all else is the host's.
///
/// Paths are absolute and free of symlinks, except in `pinned`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mounts {
    /// Directories that appear empty and files that cannot be opened. None lies inside another.
    pub hidden: Vec<PathBuf>,
    /// Places inside hidden directories that stay visible, parents first.
    pub openings: Vec<Opening>,
    /// Symlinks to show inside hidden directories, as (link, target).
    pub links: Vec<(PathBuf, PathBuf)>,
    /// Files inside hidden directories that the program may create or replace.
    pub drafts: Vec<Draft>,
    /// Places outside hidden directories that cannot be changed.
    pub read_only: Vec<PathBuf>,
    /// Symlinks that cannot be removed or replaced.
    pub pinned: Vec<PathBuf>,
    pub root: Option<crate::Root>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Opening {
    pub path: PathBuf,
    pub writable: bool,
}

/// The program works on a copy at `path`, and its changes are saved to `real`.
///
/// A bind mount would not do: it needs the file to exist, and refuses a rename over it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Draft {
    pub path: PathBuf,
    /// In the same hidden directory as `path`.
    pub real: PathBuf,
}
