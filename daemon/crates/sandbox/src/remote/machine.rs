//! Starts and ends processes on the other side of a [`Transport`].

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use super::frames::{Progress, Start, pump};
use super::keeper::Keeper;
use super::{Channel, Transport, send, unavailable};
use crate::backend::{Access, Environment, KillOnDrop, Launch, Output, Started, Starting, Tree};
use crate::{Error, paths};

const PIPE_BYTES: usize = 64 * 1024;
const MAX_CAPTURED_BYTES: u64 = 1 << 20;

/// How long a transport may take to answer before a command's own timeout has begun.
const START_LIMIT: Duration = Duration::from_secs(60);
/// The slowest link over which files can be copied.
const SLOWEST_BYTES_A_SECOND: u64 = 32 * 1024;

pub(crate) struct Setup<'a> {
    pub backend: &'static str,
    /// Where commands start, unless `terminal.cwd` names a directory that exists there.
    pub start_directory: &'a str,
    /// A directory to make now and remove at the end, below the home unless absolute; or empty.
    pub scratch_directory: &'a str,
}

pub(crate) struct Machine {
    backend: &'static str,
    transport: Arc<dyn Transport>,
    keeper: Arc<Keeper>,
    session: String,
    commands: AtomicU32,
    start_directory: String,
    /// The absolute path of [`Setup::scratch_directory`].
    pub scratch_directory: String,
    scratch_lost: Arc<AtomicBool>,
    /// What every command's variables are laid over.
    pub environment: Environment,
}

impl Machine {
    /// `lifeline` is a channel like the transport's. When it closes, all that was started here ends.
    pub async fn connect(
        setup: Setup<'_>,
        lifeline: Channel,
        transport: Box<dyn Transport>,
    ) -> Result<Self, Error> {
        let Setup { backend, start_directory, scratch_directory } = setup;
        let session = fastrand::u64(1_000_000_000..9_000_000_000).to_string();
        let (keeper, scratch_directory) =
            in_time(backend, Keeper::start(backend, lifeline, &session, scratch_directory)).await?;
        Ok(Self {
            backend,
            transport: transport.into(),
            keeper: Arc::new(keeper),
            session,
            commands: AtomicU32::new(0),
            start_directory: start_directory.to_owned(),
            scratch_directory,
            scratch_lost: Arc::default(),
            environment: Environment::new(),
        })
    }

    pub fn is_connected(&self) -> bool {
        !self.keeper.gone.is_cancelled()
    }

    /// Whether a command has deleted the scratch directory since this was last asked.
    pub fn take_scratch_lost(&self) -> bool {
        self.scratch_lost.swap(false, Ordering::Relaxed)
    }

    pub async fn close(&self) {
        self.keeper.close().await;
    }

    pub async fn start(&self, access: &Access, launch: Launch) -> Result<Starting, Error> {
        let configured = paths::configured_directory(&access.snapshot).unwrap_or_default();
        let starting = in_time(self.backend, self.start_in(&configured, launch)).await?;
        let Some(deadline) = access.deadline.clone() else { return Ok(starting) };
        let keeper = self.keeper.clone();
        Ok(Box::pin(async move {
            keeper.hold(deadline).await?;
            starting.await
        }))
    }

    /// Runs a script of the backend's own to its end, and returns its output.
    pub async fn run(&self, argv: &[&str], input: &[u8]) -> Result<Vec<u8>, Error> {
        let argv = argv.iter().map(|&argument| argument.to_owned()).collect();
        let stdin = !input.is_empty();
        let launch = Launch { argv, env: Environment::new(), cwd: None, stdin, pty: false };
        let Started { stdin, stdout, stderr, tree, .. } =
            in_time(self.backend, self.start_in("", launch)).await?.await?;
        let write = async {
            if let Some(mut stdin) = stdin {
                // If it fails, the exit code says why.
                let _ = stdin.write_all(input).await;
            }
        };
        let finish = async {
            let code = tree.wait().await;
            tree.kill().await;
            code
        };
        let limit = START_LIMIT + Duration::from_secs(input.len() as u64 / SLOWEST_BYTES_A_SECOND);
        let work =
            async { Ok(tokio::join!(write, capture(Some(stdout)), capture(stderr), finish)) };
        let ((), output, errors, code) = within(limit, self.backend, work).await?;
        match code? {
            0 => Ok(output),
            code => Err(unavailable(
                self.backend,
                format!(
                    "a set-up step exited with {code}: {}",
                    String::from_utf8_lossy(&errors).trim()
                ),
            )),
        }
    }

    async fn start_in(&self, configured: &str, launch: Launch) -> Result<Starting, Error> {
        let number = format!(
            "{}{:08}",
            self.session,
            self.commands.fetch_add(1, Ordering::Relaxed) % 100_000_000
        );
        let mark = format!("\x1e{:032x}", fastrand::u128(..));
        let input = if launch.pty {
            "pty"
        } else if launch.stdin {
            "stdin"
        } else {
            "none"
        };
        let cwd = launch.cwd.clone().unwrap_or_default();
        let asked = cwd.to_string_lossy();
        let mut arguments = vec![&*mark, &number, input, &self.start_directory, configured, &asked];
        arguments.push(&self.scratch_directory);
        arguments.extend(launch.argv.iter().map(String::as_str));
        let mut channel = self.transport.open().await?;
        channel.run(include_str!("launch.sh"), &arguments).await?;

        let Channel { mut stdin, mut stdout, mut stderr, guard } = channel;
        let (out_progress, on_stdout) = watch::channel(Progress::default());
        let (err_progress, mut on_stderr) = watch::channel(Progress::default());
        let (out_sink, out_source) = tokio::io::duplex(PIPE_BYTES);
        let (err_sink, err_source) = tokio::io::duplex(PIPE_BYTES);
        let gone = self.keeper.gone.clone();
        let transport = Arc::downgrade(&self.transport);
        let (keep_stdin, kept_stdin) = oneshot::channel();
        let keep_stdin = self.transport.reuses_channels().then_some(keep_stdin);
        tokio::spawn(async move {
            let pumps = async {
                tokio::join!(
                    pump(&mut stdout, mark.clone(), out_sink, out_progress),
                    pump(&mut stderr, mark, err_sink, err_progress)
                )
            };
            if gone.run_until_cancelled(pumps).await == Some((true, true))
                && let Ok(stdin) = kept_stdin.await
                && let Some(transport) = transport.upgrade()
            {
                transport.take_back(Channel { stdin, stdout, stderr, guard });
            }
        });

        // Only once its processes can be found is the command told enough to run.
        let ready = reach(&mut on_stderr, |progress| progress.ready).await;
        if !ready.ready {
            return Err(unavailable(
                self.backend,
                format!("the command could not be started: {}", ready.noise.trim()),
            ));
        }
        let tree = Arc::new(RemoteTree {
            backend: self.backend,
            transport: Arc::downgrade(&self.transport),
            keeper: self.keeper.clone(),
            number,
            group: ready.group,
            killed: CancellationToken::new(),
            scratch_lost: self.scratch_lost.clone(),
            on_stdout,
            on_stderr: on_stderr.clone(),
        });
        let guard = KillOnDrop::new(tree.clone());
        let variables = self
            .environment
            .iter()
            .chain(&launch.env)
            .filter(|(name, value)| !name.contains('\0') && !value.contains('\0'));
        let variables: String =
            variables.map(|(name, value)| format!("{name}={value}\0")).collect();

        let backend = self.backend;
        Ok(Box::pin(in_time(backend, async move {
            let _ = send(&mut stdin, format!("{variables}\0").as_bytes()).await;
            match reach(&mut on_stderr, |progress| progress.start.is_some()).await.start {
                Some(Start::Started(pid)) => {
                    guard.disarm();
                    let mut stdin = Some(stdin);
                    if let (Some(unused), Some(keep)) =
                        (stdin.take_if(|_| input == "none"), keep_stdin)
                    {
                        let _ = keep.send(unused);
                    }
                    Ok(Started {
                        stdin,
                        stdout: Box::new(out_source),
                        stderr: (!launch.pty).then(|| Box::new(err_source) as Output),
                        pid,
                        tree,
                    })
                }
                Some(Start::NoDirectory) => Err(Error::Directory {
                    path: cwd,
                    reason: "it is missing or closed in the sandbox".to_owned(),
                }),
                Some(Start::Missing(program)) => Err(Error::NotInstalled(program)),
                None => Err(lost(backend, None)),
            }
        })))
    }
}

/// Waits for `condition`, or for the end of the stream.
async fn reach(
    progress: &mut watch::Receiver<Progress>,
    condition: impl Fn(&Progress) -> bool,
) -> Progress {
    let _ = progress.wait_for(|progress| condition(progress) || progress.closed).await;
    progress.borrow().clone()
}

async fn in_time<T>(
    backend: &'static str,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    within(START_LIMIT, backend, work).await
}

async fn within<T>(
    limit: Duration,
    backend: &'static str,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    let late = |_| unavailable(backend, format!("it did not answer within {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

async fn capture(stream: Option<Output>) -> Vec<u8> {
    let mut bytes = Vec::new();
    if let Some(stream) = stream {
        let _ = stream.take(MAX_CAPTURED_BYTES).read_to_end(&mut bytes).await;
    }
    bytes
}

fn lost(backend: &'static str, cause: Option<String>) -> Error {
    let cause = cause.map(|cause| format!(" ({cause})")).unwrap_or_default();
    unavailable(
        backend,
        format!(
            "the connection was lost while the command ran{cause}; the next command makes a new one"
        ),
    )
}

struct RemoteTree {
    backend: &'static str,
    transport: Weak<dyn Transport>,
    keeper: Arc<Keeper>,
    number: String,
    group: Option<u32>,
    killed: CancellationToken,
    scratch_lost: Arc<AtomicBool>,
    on_stdout: watch::Receiver<Progress>,
    on_stderr: watch::Receiver<Progress>,
}

#[async_trait]
impl Tree for RemoteTree {
    async fn wait(&self) -> Result<i32, Error> {
        // The streams travel apart, so each says when its part of the output is through.
        let exited = |progress: &Progress| progress.exit.is_some();
        let first = reach(&mut self.on_stdout.clone(), exited).await.exit;
        let second = reach(&mut self.on_stderr.clone(), exited).await;
        self.scratch_lost.fetch_or(second.scratch_lost, Ordering::Relaxed);
        match (first.or(second.exit), self.transport.upgrade()) {
            (Some(code), _) => Ok(code),
            (None, Some(transport)) => Err(lost(self.backend, transport.cause_of_loss().await)),
            (None, None) => Err(lost(self.backend, None)),
        }
    }

    async fn emptied(&self) {
        let reported = async {
            if !reach(&mut self.on_stderr.clone(), |progress| progress.emptied).await.emptied {
                self.keeper.gone.cancelled().await;
            }
        };
        self.killed.run_until_cancelled(reported).await;
    }

    fn sees_leftovers(&self) -> bool {
        self.group.is_none()
    }

    async fn kill(&self) {
        if !self.on_stderr.borrow().emptied {
            self.keeper.end(&self.number, self.group).await;
        }
        self.killed.cancel();
    }
}
