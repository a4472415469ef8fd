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
    pub artifacts: Vec<Artifact>,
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
