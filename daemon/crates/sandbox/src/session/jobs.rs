//! Starting and listing a session's background commands.

use std::sync::Arc;
use std::time::SystemTime;

use hermes_config::keys::terminal;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::job::{Job, LOG_BYTES};
use super::{Command, Context, Mode, Session, running};
use crate::Error;
use crate::output::{Lingering, Spool, Text};

const MOST_JOBS: usize = 64;

impl Session {
    /// The session's jobs, oldest first. A finished one is kept for 30 minutes.
    pub fn jobs(&self) -> Vec<Arc<Job>> {
        let jobs = &mut self.state.lock().jobs;
        jobs.retain(|job| !job.is_stale());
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
