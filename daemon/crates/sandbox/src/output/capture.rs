//! Keeps a command's output: its ends in memory, and all of it in a file once it is long.

use std::path::PathBuf;
use std::sync::Arc;

use tokio::task::spawn_blocking;

use super::HeadAndTail;
use super::files::OutputFiles;

/// Where the model can read output that its result leaves out.
#[derive(Clone, Debug)]
pub struct SavedOutput {
    /// As the session's commands and file tools see it.
    pub path: PathBuf,
    /// False if the file has only the start, since it reached its limit or the disk is full.
    pub is_whole: bool,
}

/// Where one session's output files go.
#[derive(Clone)]
pub(crate) struct OutputDirectory {
    pub files: Arc<OutputFiles>,
    /// Relative to the Hermes home.
    pub name: PathBuf,
    /// None if the sandbox cannot be shown it.
    pub in_sandbox: Option<PathBuf>,
}

/// An output file, which may not exist yet.
#[derive(Clone)]
pub(crate) struct OutputFile {
    files: Arc<OutputFiles>,
    name: PathBuf,
    in_sandbox: PathBuf,
}

impl OutputFile {
    pub fn publish(&self) -> Option<SavedOutput> {
        let is_whole = self.files.publish(&self.name)?;
        Some(SavedOutput { path: self.in_sandbox.clone(), is_whole })
    }
}

/// Writes a text to an output file once it has grown past a threshold.
pub(crate) struct Spool {
    pub file: Option<OutputFile>,
    threshold: usize,
    stage: Stage,
}

enum Stage {
    Buffering(String),
    Writing,
    Closed,
}

impl Spool {
    pub fn new(directory: Option<&OutputDirectory>, threshold: usize) -> Self {
        let file = directory.and_then(|directory| {
            let leaf = format!("{:012x}.log", fastrand::u64(..1 << 48));
            Some(OutputFile {
                in_sandbox: directory.in_sandbox.as_ref()?.join(&leaf),
                name: directory.name.join(leaf),
                files: directory.files.clone(),
            })
        });
        Self { file, threshold, stage: Stage::Buffering(String::new()) }
    }

    pub async fn push(&mut self, text: &str) {
        let Some(file) = &self.file else { return };
        let (text, is_new) = match &mut self.stage {
            Stage::Buffering(buffer) => {
                buffer.push_str(text);
                if buffer.len() <= self.threshold {
                    return;
                }
                (std::mem::take(buffer), true)
            }
            Stage::Writing => (text.to_owned(), false),
            Stage::Closed => return,
        };
        let OutputFile { files, name, .. } = file.clone();
        let write = spawn_blocking(move || {
            if is_new && let Err(error) = files.create(&name) {
                tracing::warn!("a command's long output was not saved: {error}");
                return false;
            }
            files.append(&name, &text)
        });
        self.stage = if write.await.unwrap_or(false) { Stage::Writing } else { Stage::Closed };
    }
}

/// Collects masked output for a result of at most `limit` bytes.
pub struct Capture {
    ends: HeadAndTail,
    spool: Spool,
}

#[derive(Clone, Debug, Default)]
pub struct Captured {
    pub text: String,
    pub total_bytes: u64,
    pub truncated: bool,
    pub saved: Option<SavedOutput>,
}

impl Capture {
    /// With no directory, what is cut is lost.
    pub(crate) fn new(directory: Option<&OutputDirectory>, limit: usize) -> Self {
        Self { ends: HeadAndTail::new(limit), spool: Spool::new(directory, limit) }
    }

    pub async fn push(&mut self, text: &str) {
        self.ends.push(text);
        self.spool.push(text).await;
    }

    pub fn finish(self) -> Captured {
        let total_bytes = self.ends.total;
        let (text, truncated) = self.ends.finish();
        let saved = self.spool.file.filter(|_| truncated).and_then(|file| file.publish());
        Captured { text, total_bytes, truncated, saved }
    }
}
