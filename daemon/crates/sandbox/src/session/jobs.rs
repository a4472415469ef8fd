//! Commands in the background.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use hermes_config::keys::terminal;
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::{BusyGuard, Command, Context, Mode, Session, running};
use crate::Error;
use crate::backend::{Input, Tree};
use crate::output::{Lingering, OutputFile, SavedOutput, Spool, Text};

const MOST_JOBS: usize = 64;
const LOG_BYTES: usize = 200_000;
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
    file: Option<OutputFile>,
    pty: bool,
    tree: Arc<dyn Tree>,
    stdin: tokio::sync::Mutex<Option<Input>>,
    progress: Mutex<JobState>,
    finished: CancellationToken,
}

#[derive(Default)]
struct JobState {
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

    async fn follow(
        self: Arc<Self>,
        mut text: Text,
        mut spool: Spool,
        exited: CancellationToken,
        _busy: BusyGuard,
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

impl Session {
    /// The session's jobs, oldest first. A finished one is kept for 30 minutes.
    pub fn jobs(&self) -> Vec<Arc<Job>> {
        let jobs = &mut self.state.lock().jobs;
        let is_stale = |(_, at): (i32, Instant)| at.elapsed() > KEPT_AFTER_EXIT;
        jobs.retain(|job| !job.progress.lock().exit.is_some_and(is_stale));
        jobs.clone()
    }

    pub async fn start_job(
        self: &Arc<Self>,
        cx: &Context,
        command: Command,
    ) -> Result<Arc<Job>, Error> {
        command.check()?;
        if self.jobs().iter().filter(|job| job.exit_code().is_none()).count() >= MOST_JOBS {
            return Err(Error::TooManyJobs(MOST_JOBS));
        }
        let span = running::span("job", cx);
        let prepared = self.prepare(cx).instrument(span.clone()).await?;
        let launch = command.launch(&prepared, Mode::Background)?;
        let (started, guard) =
            self.start(cx, &prepared, launch, Mode::Background).instrument(span.clone()).await?;
        guard.disarm();
        let limit = prepared.access.snapshot.get(&terminal::OUTPUT_MAX_BYTES);
        let spool = Spool::new(Some(&prepared.outputs), limit.min(LOG_BYTES));
        let job = Arc::new(Job {
            hint: prepared.withheld.hint(&command.script, None),
            file: spool.file.clone(),
            id: format!("proc_{:012x}", fastrand::u64(..1 << 48)),
            command: prepared.masker.mask(&command.script).into_owned(),
            cwd: command.workdir.or_else(|| self.cwd(&prepared.access.snapshot)),
            pid: started.pid,
            started_at: SystemTime::now(),
            pty: command.pty,
            tree: started.tree,
            stdin: started.stdin.into(),
            progress: Mutex::default(),
            finished: CancellationToken::new(),
        });
        let exited = CancellationToken::new();
        // Bash may warn here before the wrapper joins the streams, and would die on a closed pipe.
        Lingering::new(started.stderr, exited.clone()).discard_rest();
        let stdout = Lingering::new(Some(started.stdout), exited.clone());
        let text = Text::new(stdout, &prepared.masker, command.pty);
        tokio::spawn(job.clone().follow(text, spool, exited, prepared.busy).instrument(span));

        let jobs = &mut self.state.lock().jobs;
        if jobs.len() >= MOST_JOBS
            && let Some(oldest) = jobs.iter().position(|job| job.exit_code().is_some())
        {
            jobs.remove(oldest);
        }
        jobs.push(job.clone());
        Ok(job)
    }
}
