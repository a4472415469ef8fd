//! What a run did to files: `diff`, `undo` and `artifacts`.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, bail};
use hermes_proto::v1::{RunArtifactRequest, RunFilePiece, RunUndoRequest};
use tonic::Streaming;

use super::{ArtifactArgs, Runs};
use crate::exit::{Exit, Outcome};
use crate::output::{self, Table};
use crate::private_file::Destination;

/// A terminal gets no control characters; anything else gets every byte.
async fn print_file(mut pieces: Streaming<RunFilePiece>) -> Outcome {
    while let Some(piece) = pieces.message().await? {
        match output::is_terminal() {
            true => output::bytes(output::data(&String::from_utf8_lossy(&piece.bytes)).as_bytes()),
            false => output::bytes(&piece.bytes),
        }
    }
    Ok(Exit::SUCCESS)
}

impl Runs {
    pub(super) async fn diff(mut self, id: String) -> Outcome {
        let run = self.reference(id);
        let mut pieces = self.client.diff(run.clone()).await?.into_inner();
        // They say what the patch lacks, which nobody sees in a file that it is sent to.
        let receipt = self.client.get(run).await?.into_inner().outcome.and_then(|it| it.receipt);
        receipt.iter().flat_map(|receipt| &receipt.warnings).for_each(output::warning);
        if !self.json {
            return print_file(pieces).await;
        }
        let mut patch = Vec::new();
        while let Some(piece) = pieces.message().await? {
            patch.extend(piece.bytes);
        }
        self.print(&serde_json::json!({"diff": String::from_utf8_lossy(&patch)}), || {})
    }

    pub(super) async fn undo(mut self, id: String, force: bool) -> Outcome {
        let request = RunUndoRequest { run: Some(self.reference(id)), force };
        let undone = self.client.undo(request).await?.into_inner();
        self.print(&undone, || {
            for file in &undone.files {
                let verb = if file.status == "added" { "removed " } else { "restored" };
                outln!("{verb} {}", output::one_line(&file.path));
            }
            match undone.files.len() {
                0 => outln!("No file needed to be put back."),
                count => output::success(format_args!("Put back {}", output::count(count, "file"))),
            }
        })
    }

    pub(super) async fn artifacts(mut self, args: ArtifactArgs) -> Outcome {
        let run = self.reference(args.run);
        let request = |path: &str| RunArtifactRequest { run: Some(run.clone()), path: path.into() };
        if let (Some(path), None) = (&args.path, &args.output) {
            if self.json {
                return Err(
                    Exit::USAGE.because("an artifact is printed as it is; leave out --json")
                );
            }
            return print_file(self.client.read_artifact(request(path)).await?.into_inner()).await;
        }
        let mut artifacts = self.client.list_artifacts(run.clone()).await?.into_inner().artifacts;
        if let Some(path) = &args.path {
            artifacts.retain(|artifact| artifact.path == *path);
            if artifacts.is_empty() {
                bail!("the run has no artifact {path:?}");
            }
        }
        if let Some(directory) = &args.output {
            for artifact in &artifacts {
                let mut file = Destination::open(&place(directory, &artifact.path)?, args.force)?;
                let mut pieces =
                    self.client.read_artifact(request(&artifact.path)).await?.into_inner();
                while let Some(piece) = pieces.message().await? {
                    file.write(&piece.bytes)?;
                }
                file.finish()?;
            }
        }
        self.print(&artifacts, || {
            if artifacts.is_empty() {
                return outln!("The run has no artifacts.");
            }
            let mut table = Table::new(["BYTES", "PATH"]);
            artifacts.iter().for_each(|it| table.row([&it.bytes.to_string(), &it.path]));
            table.print();
        })
    }
}

/// Where an artifact is saved. Its directories are made, and none of them may be a link.
fn place(directory: &Path, artifact: &str) -> anyhow::Result<PathBuf> {
    let mut path = directory.to_owned();
    for name in Path::new(artifact).components() {
        if !matches!(name, Component::Normal(_)) || (path != directory && path.is_symlink()) {
            bail!("{artifact:?} would be saved outside {}", directory.display());
        }
        fs::create_dir_all(&path).with_context(|| format!("cannot make {}", path.display()))?;
        path.push(name);
    }
    Ok(path)
}
