//! A command in the background.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use crate::Error;
use crate::backend::{Input, Tree};
use crate::output::{OutputFile, SavedOutput, Spool, Text};

pub(super) const LOG_BYTES: usize = 200_000;
const KEPT_AFTER_EXIT: Duration = Duration::from_secs(30 * 60);
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// A background command. It keeps its session from going idle, and changes no shell state.
pub struct Job {
    pub id: String,
    /// Masked.
    pub command: String,
    pub cwd: Option<PathBuf>,
    /// As the session's other commands see it.
    pub pid: Option<u32>,
    pub started_at: SystemTime,
    /// Names the withheld variables that it seems to want.
    pub hint: Option<String>,
    pub(super) file: Option<OutputFile>,
    pub(super) pty: bool,
    pub(super) tree: Arc<dyn Tree>,
    pub(super) stdin: tokio::sync::Mutex<Option<Input>>,
    pub(super) progress: Mutex<JobState>,
    pub(super) finished: CancellationToken,
}

#[derive(Default)]
pub(super) struct JobState {
    log: JobLog,
    exit: Option<(i32, Instant)>,
}

/// The newest of a job's output, masked.
#[derive(Clone, Debug, Default)]
pub struct JobLog {
    pub text: String,
    /// How many lines came before `text`.
    pub dropped_lines: usize,
}

impl JobLog {
    fn push(&mut self, text: &str) {
        self.text.push_str(text);
        // Cutting in steps keeps a flood from moving the whole log at every read.
        if self.text.len() > LOG_BYTES + LOG_BYTES / 4 {
            let cut = self.text.ceil_char_boundary(self.text.len() - LOG_BYTES);
            self.dropped_lines += self.text[..cut].matches('\n').count();
            self.text.drain(..cut);
        }
    }
}

impl Job {
    /// None while it runs.
    pub fn exit_code(&self) -> Option<i32> {
        self.progress.lock().exit.map(|(code, _)| code)
    }

    /// How long it has run, or ran.
    pub fn uptime(&self) -> Duration {
        let since_exit = self.progress.lock().exit.map(|(_, at)| at.elapsed());
        self.started_at.elapsed().unwrap_or_default().saturating_sub(since_exit.unwrap_or_default())
    }

    pub fn log(&self) -> JobLog {
        self.progress.lock().log.clone()
    }

    /// All of its output so far, once that is longer than `tool_output.max_bytes`.
    pub fn saved_output(&self) -> Option<SavedOutput> {
        self.file.as_ref()?.publish()
    }

    /// Returns once its shell has exited and its output is in the log.
    pub async fn wait(&self) {
        self.finished.cancelled().await;
    }

    /// Ends it and all that it started, even if its shell has already exited.
    pub async fn kill(&self) {
        self.tree.kill().await;
        let _ = tokio::time::timeout(WRITE_TIMEOUT, self.wait()).await;
    }

    pub async fn write(&self, bytes: &[u8]) -> Result<(), Error> {
        let mut stdin = self.stdin.lock().await;
        let stdin = stdin.as_mut().ok_or_else(|| Error::JobInput("its input is closed".into()))?;
        let write = async {
            stdin.write_all(bytes).await?;
            stdin.flush().await
        };
        match tokio::time::timeout(WRITE_TIMEOUT, write).await {
            Ok(written) => written.map_err(|error| Error::JobInput(error.to_string())),
            Err(_) => Err(Error::JobInput("it has stopped reading; part may have arrived".into())),
        }
    }

    /// Gives it the end of its input. On a terminal that is Ctrl-D.
    pub async fn close_input(&self) -> Result<(), Error> {
        if self.pty {
            return self.write(b"\x04").await;
        }
        self.stdin.lock().await.take();
        Ok(())
    }

    pub(super) fn is_stale(&self) -> bool {
        self.progress.lock().exit.is_some_and(|(_, at)| at.elapsed() > KEPT_AFTER_EXIT)
    }

    /// `_busy` is held until the job ends.
    pub(super) async fn follow(
        self: Arc<Self>,
        mut text: Text,
        mut spool: Spool,
        exited: CancellationToken,
        _busy: impl Send,
    ) {
        let (code, ()) = tokio::join!(
            async {
                let _exited = exited.drop_guard();
                self.tree.wait().await
            },
            async {
                while let Some(piece) = text.next().await {
                    self.progress.lock().log.push(&piece);
                    spool.push(&piece).await;
                }
            },
        );
        text.source.discard_rest();
        let mut notes = self.tree.notes();
        notes.extend(code.as_ref().err().map(Error::to_string));
        {
            let mut progress = self.progress.lock();
            notes.iter().for_each(|note| progress.log.push(&format!("\n[hermesd: {note}]\n")));
            progress.exit = Some((code.unwrap_or(-1), Instant::now()));
        }
        self.finished.cancel();
        self.stdin.lock().await.take();
    }
}
