//! What a run did, as hermesd saw it and whatever the model says.

use serde::{Deserialize, Serialize};

use crate::Cost;

/// It grows with the run's state, so it is whole after a resumption.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Receipt {
    /// Commands and scripts that were started, apart from `verify`.
    pub commands: u64,
    /// Those that approvals refused.
    pub denied: u64,
    /// Of the model calls whose cost is known.
    pub spent: Cost,
    /// There was a call whose cost is not.
    pub has_unpriced_calls: bool,
    pub verify: Option<Verification>,
    /// Known only with a checkpoint or a worktree.
    pub changed_files: Option<Vec<ChangedFile>>,
    pub branch: Option<String>,
    /// The directory of the worktree, unless it was removed as unchanged.
    pub worktree: Option<String>,
    pub artifacts: Vec<Artifact>,
    /// What is missing from the checkpoint, the diff or the artifacts.
    pub left_out: Vec<LeftOut>,
    /// What else went wrong with those.
    pub warnings: Vec<String>,
}

impl Receipt {
    pub fn cost(&self) -> Option<Cost> {
        (!self.has_unpriced_calls).then_some(self.spent)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Verification {
    /// Of the last check; `None` if it did not reach its end, or there was none.
    pub exit_code: Option<i32>,
    pub attempts: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: String,
    pub status: FileStatus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
}

impl FileStatus {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    pub path: String,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeftOut {
    pub path: String,
    pub reason: Omission,
}

/// In the order in which a receipt lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Omission {
    /// It would give away a secret.
    Secret,
    Size,
    /// The file tools would not read it.
    Refused,
    /// An artifact is never a link.
    Link,
    /// It is closed to the sandbox's user, or is a device, pipe or socket.
    Unreadable,
    /// By git's rules.
    Ignored,
}

impl Omission {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Secret => "secret",
            Self::Size => "size",
            Self::Refused => "refused",
            Self::Link => "link",
            Self::Unreadable => "unreadable",
            Self::Ignored => "ignored",
        }
    }
}
