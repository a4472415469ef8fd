//! A run's receipt as a gRPC message.

use hermes_proto::v1::{
    RunArtifact, RunChangedFile, RunChangedFiles, RunLeftOut, RunReceipt, RunVerification,
};
use hermes_runs::{Artifact, ChangedFile, Cost, Receipt};

pub fn render(run_id: &str, receipt: Receipt) -> RunReceipt {
    RunReceipt {
        run_id: run_id.to_owned(),
        cost_usd: receipt.cost().map(Cost::dollars),
        commands: receipt.commands,
        denied: receipt.denied,
        changed_files: receipt.changed_files.map(changed_files),
        branch: receipt.branch,
        worktree: receipt.worktree,
        verify: (receipt.verify)
            .map(|it| RunVerification { exit_code: it.exit_code, attempts: it.attempts }),
        artifacts: artifacts(&receipt.artifacts),
        left_out: (receipt.left_out.into_iter())
            .map(|it| RunLeftOut { path: it.path, reason: it.reason.as_str().to_owned() })
            .collect(),
        warnings: receipt.warnings,
    }
}

pub fn changed_files(files: Vec<ChangedFile>) -> RunChangedFiles {
    let render = |file: ChangedFile| RunChangedFile {
        path: file.path,
        status: file.status.as_str().to_owned(),
    };
    RunChangedFiles { files: files.into_iter().map(render).collect() }
}

pub fn artifacts(artifacts: &[Artifact]) -> Vec<RunArtifact> {
    artifacts.iter().map(|it| RunArtifact { path: it.path.clone(), bytes: it.bytes }).collect()
}
