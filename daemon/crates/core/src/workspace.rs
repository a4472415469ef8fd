//! What a run keeps about its workspace, so that any worker can close it.

use serde::{Deserialize, Serialize};

use crate::SessionId;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct WorkspaceState {
    /// With the session's id, it names the sandbox.
    pub session_key: Option<String>,
    /// Where files go and artifacts come from, with every link followed. Unknown until needed.
    pub directory: Option<String>,
    pub recording: Recording,
    /// Globs.
    pub artifacts: Vec<String>,
    pub worktree: Option<Worktree>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recording {
    #[default]
    Off,
    /// A checkpoint is to be taken before the first change. Without a `required` one, the run fails.
    Due {
        required: bool,
    },
    Begun(Checkpoint),
}

/// A directory as it was before a run changed it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Tells apart the machines and containers that have a directory of this name.
    pub file_system: String,
    pub root: String,
    /// The way from the top of its repository to `root`, with a last slash; or empty.
    pub prefix: String,
    /// The name of its listing in the checkpoint store.
    pub snapshot: String,
}

/// A session's own checkout. Its paths are those of the sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    /// A fork copies this record, and must not share the worktree.
    pub session: SessionId,
    pub file_system: String,
    /// The directory that it stands in for.
    pub origin: String,
    /// The top of the checkout that holds `origin`.
    pub checkout: String,
    /// The repository's git directory.
    pub repository: String,
    pub path: String,
    pub branch: String,
    /// The commit that the branch was made from.
    pub base: String,
    /// Among replicas, the one that last worked in it, unless it has been removed since.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replica: Option<String>,
}

impl Worktree {
    /// Its counterpart of `origin`.
    pub fn directory(&self) -> String {
        format!("{}{}", self.path, self.origin.strip_prefix(&self.checkout).unwrap_or_default())
    }
}
