//! A run's receipt as a gRPC message.

use hermes_proto::v1::{RunArtifact, RunChangedFile, RunChangedFiles, RunReceipt, RunVerification};
use hermes_runs::{Cost, Receipt};

pub fn render(run_id: &str, receipt: Receipt) -> RunReceipt {
    let cost_usd = receipt.cost().map(Cost::dollars);
    let changed_files = receipt.changed_files.map(|files| RunChangedFiles {
        files: (files.into_iter())
            .map(|file| RunChangedFile { path: file.path, status: file.status.as_str().to_owned() })
            .collect(),
    });
    let artifacts = receipt.artifacts.into_iter();
    RunReceipt {
        run_id: run_id.to_owned(),
        commands: receipt.commands,
        denied: receipt.denied,
        changed_files,
        branch: receipt.branch,
        verify: (receipt.verify)
            .map(|it| RunVerification { exit_code: it.exit_code, attempts: it.attempts }),
        artifacts: artifacts.map(|it| RunArtifact { path: it.path, bytes: it.bytes }).collect(),
        cost_usd,
    }
}
