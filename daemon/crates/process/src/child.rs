use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::net::UnixStream;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::spawn::Streams;
use crate::wire::{self, Failure, Launch, Report, Stage};
use crate::{ChildInput, ChildOutput, Deadline, Error};

/// A process stuck in the kernel, or one that changed user, can outlast SIGKILL.
const KILL_PATIENCE: Duration = Duration::from_secs(5);

type Reports = Lines<BufReader<UnixStream>>;

/// A running program and all that it starts. Dropping this ends them all.
pub struct Child {
    pid: u32,
    streams: Streams,
    /// Closes once the whole tree has ended.
    exit: watch::Receiver<Option<Exit>>,
    end: CancellationToken,
}

struct Exit {
    status: ExitStatus,
    unsaved: Vec<PathBuf>,
}

impl Child {
    /// `supervisor` is kept until the whole tree has ended.
    pub(crate) async fn launch(
        supervisor: impl Send + 'static,
        mut keeper: UnixStream,
        mut launch: Launch,
        streams: Streams,
        mut deadline: Option<Deadline>,
    ) -> Result<Self, Error> {
        launch.deadline = deadline.as_mut().map(|it| wire::on_clock(*it.borrow_and_update()));
        keeper.write_all(&wire::line(&launch)?).await?;
        let mut reports = BufReader::with_capacity(256, keeper).lines();
        let pid = match next_report(&mut reports).await {
            Some(Report::Started { pid }) => pid,
            Some(Report::Failed(failure)) => return Err(explain(failure, launch)),
            _ => return Err(io::Error::other("its supervisor ended").into()),
        };
        let (publish, exit) = watch::channel(None);
        let end = CancellationToken::new();
        tokio::spawn(follow(supervisor, reports, publish, end.clone(), deadline));
        Ok(Self { pid, streams, exit, end })
    }

    /// The process id, as programs under the same supervisor see it.
    pub fn id(&self) -> u32 {
        self.pid
    }

    pub fn take_stdin(&mut self) -> Option<ChildInput> {
        self.streams.stdin.take()
    }

    pub fn take_stdout(&mut self) -> Option<ChildOutput> {
        self.streams.stdout.take()
    }

    pub fn take_stderr(&mut self) -> Option<ChildOutput> {
        self.streams.stderr.take()
    }

    /// Waits for the program itself. What it started may still be running.
    pub async fn wait(&self) -> ExitStatus {
        let mut exit = self.exit.clone();
        let status = exit.wait_for(Option::is_some).await.ok();
        // With no report the keeper was killed, and then so is everything below it.
        let killed = ExitStatus::from_raw(libc::SIGKILL);
        status.and_then(|exit| exit.as_ref().map(|exit| exit.status)).unwrap_or(killed)
    }

    /// Waits for the program and all that it started.
    pub async fn wait_for_all(&self) {
        let _ = self.exit.clone().wait_for(|_| false).await;
    }

    /// Sends the whole tree SIGTERM, then SIGKILL half a second later, and waits for its end.
    pub async fn kill(&self) {
        self.end.cancel();
        if tokio::time::timeout(KILL_PATIENCE, self.wait_for_all()).await.is_err() {
            tracing::warn!("process {} or one that it started has outlasted SIGKILL", self.pid);
        }
    }

    /// Once the program has exited: what it wrote in a hidden directory that was not saved.
    pub fn unsaved(&self) -> Vec<PathBuf> {
        self.exit.borrow().as_ref().map(|exit| exit.unsaved.clone()).unwrap_or_default()
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.end.cancel();
    }
}

/// Holds the supervisor open until the keeper closes its socket, which it does by exiting.
async fn follow(
    supervisor: impl Send + 'static,
    mut reports: Reports,
    publish: watch::Sender<Option<Exit>>,
    end: CancellationToken,
    mut deadline: Option<Deadline>,
) {
    let mut asked = false;
    loop {
        tokio::select! {
            report = next_report(&mut reports) => {
                let Some(Report::Exited { status, unsaved }) = report else { break };
                publish.send_replace(Some(Exit { status: ExitStatus::from_raw(status), unsaved }));
            }
            Some(moved) = next_deadline(&mut deadline), if !asked => {
                let _ = reports.get_mut().get_mut().write_u64(moved.as_micros() as u64).await;
            }
            () = end.cancelled(), if !asked => {
                asked = true;
                let _ = reports.get_mut().get_mut().shutdown().await;
            }
        }
    }
    drop(supervisor);
}

async fn next_deadline(deadline: &mut Option<Deadline>) -> Option<Duration> {
    let deadline = deadline.as_mut()?;
    deadline.changed().await.ok()?;
    Some(wire::on_clock(*deadline.borrow_and_update()))
}

async fn next_report(reports: &mut Reports) -> Option<Report> {
    serde_json::from_str(&reports.next_line().await.ok()??).ok()
}

fn explain(failure: Failure, launch: Launch) -> Error {
    let source = io::Error::from_raw_os_error(failure.errno);
    match failure.stage {
        Stage::Keeper => Error::Supervisor(source),
        Stage::Confinement(step) => Error::Confinement { step, source },
        Stage::Directory => Error::Directory { path: launch.cwd.unwrap_or_default(), source },
        Stage::Program => Error::Program { program: launch.program.display().to_string(), source },
    }
}
