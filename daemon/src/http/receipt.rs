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
    verify: Option<Verification>,
    artifacts: Vec<Artifact>,
    /// Null if it is unknown.
    cost_usd: Option<f64>,
}

#[derive(Serialize, ToSchema)]
struct ChangedFile {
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
struct Artifact {
    path: String,
    bytes: u64,
}

impl RunReceipt {
    pub fn new(run_id: &str, receipt: Receipt) -> Self {
        let cost_usd = receipt.cost().map(Cost::dollars);
        let changed_files = receipt.changed_files.map(|files| {
            let files = files.into_iter();
            files
                .map(|file| ChangedFile { path: file.path, status: file.status.as_str() })
                .collect()
        });
        let artifacts = receipt.artifacts.into_iter();
        Self {
            run_id: run_id.to_owned(),
            commands: receipt.commands,
            denied: receipt.denied,
            changed_files,
            branch: receipt.branch,
            verify: (receipt.verify)
                .map(|it| Verification { exit_code: it.exit_code, attempts: it.attempts }),
            artifacts: artifacts.map(|it| Artifact { path: it.path, bytes: it.bytes }).collect(),
            cost_usd,
        }
    }
}
