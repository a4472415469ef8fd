//! A finished run's `receipt`.

use hermes_runs::{Cost, Receipt};
use serde::Serialize;
use utoipa::ToSchema;

/// What the run did, as hermesd saw it and whatever the model says.
#[derive(Serialize, ToSchema)]
pub(super) struct RunReceipt {
    run_id: String,
    /// Commands and scripts that were started, apart from `verify`.
    commands: u64,
    /// Calls that approvals refused.
    denied: u64,
    /// Null without a checkpoint or a worktree.
    changed_files: Option<Vec<ChangedFile>>,
    /// Of the worktree.
    branch: Option<String>,
    /// The worktree's directory, unless it was removed as unchanged.
    worktree: Option<String>,
    verify: Option<Verification>,
    artifacts: Vec<Artifact>,
    /// What is missing from the checkpoint, the diff or the artifacts.
    left_out: Vec<LeftOut>,
    /// What else went wrong with those.
    warnings: Vec<String>,
    /// Null if it is unknown.
    cost_usd: Option<f64>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct ChangedFile {
    path: String,
    /// `added`, `modified` or `deleted`.
    status: &'static str,
}

#[derive(Serialize, ToSchema)]
struct Verification {
    /// Of the last check; null if none reached its end.
    exit_code: Option<i32>,
    attempts: u32,
}

#[derive(Serialize, ToSchema)]
pub(super) struct Artifact {
    path: String,
    bytes: u64,
}

#[derive(Serialize, ToSchema)]
struct LeftOut {
    path: String,
    /// `secret`, `size`, `refused`, `link`, `unreadable` or `ignored`.
    reason: &'static str,
}

impl From<hermes_runs::ChangedFile> for ChangedFile {
    fn from(file: hermes_runs::ChangedFile) -> Self {
        Self { path: file.path, status: file.status.as_str() }
    }
}

impl From<hermes_runs::Artifact> for Artifact {
    fn from(artifact: hermes_runs::Artifact) -> Self {
        Self { path: artifact.path, bytes: artifact.bytes }
    }
}

impl RunReceipt {
    pub fn new(run_id: &str, receipt: Receipt) -> Self {
        let cost_usd = receipt.cost().map(Cost::dollars);
        let changed_files =
            receipt.changed_files.map(|files| files.into_iter().map(Into::into).collect());
        let left_out = receipt.left_out.into_iter();
        Self {
            run_id: run_id.to_owned(),
            commands: receipt.commands,
            denied: receipt.denied,
            changed_files,
            branch: receipt.branch,
            verify: (receipt.verify)
                .map(|it| Verification { exit_code: it.exit_code, attempts: it.attempts }),
            artifacts: receipt.artifacts.into_iter().map(Into::into).collect(),
            worktree: receipt.worktree,
            left_out: left_out
                .map(|it| LeftOut { path: it.path, reason: it.reason.as_str() })
                .collect(),
            warnings: receipt.warnings,
            cost_usd,
        }
    }
}
