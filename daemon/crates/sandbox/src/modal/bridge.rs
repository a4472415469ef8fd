//! The daemon's side of `bridge.py`, which describes the protocol.

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_config::keys::terminal;
use hermes_process::{Spawn, Stdio};
use hermes_secret::Masker;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::names::{DIRECTORY, NAME};
use crate::backend::Environment;
use crate::remote::{BOOTSTRAP, Channel, Transport, unavailable};
use crate::{Error, paths};

const SCRIPT: &str = include_str!("bridge.py");

/// The script comes over stdin, which keeps it out of the process list.
const LOADER: &str = "import json; exec(json.loads(input()))";

/// The SDK's settings that choose an account.
const ACCOUNT_VARIABLES: &str = "MODAL_TOKEN_ID MODAL_TOKEN_SECRET MODAL_PROFILE \
    MODAL_CONFIG_PATH MODAL_ENVIRONMENT MODAL_SERVER_URL MODAL_IMAGE_BUILDER_VERSION";

/// What it needs to find `~/.modal.toml` and to reach Modal.
const MACHINE_VARIABLES: &str = "HOME SSL_CERT_FILE SSL_CERT_DIR HTTPS_PROXY ALL_PROXY \
    NO_PROXY https_proxy all_proxy no_proxy";

const START_LIMIT: Duration = Duration::from_secs(60);
/// How long a bridge that is no longer wanted may take to end its last sandboxes.
const EXIT_LIMIT: Duration = Duration::from_secs(30);
const MAX_LINE_BYTES: u64 = 64 * 1024;

/// The settings that a bridge was started with. Not `Debug`: they hold the token.
#[derive(Clone, PartialEq)]
pub(super) struct Client {
    python: PathBuf,
    account: Environment,
}

impl Client {
    pub fn read(snapshot: &Snapshot) -> Self {
        let python = snapshot.get(&terminal::MODAL_PYTHON);
        let python = if python.contains('/') {
            paths::resolve(snapshot, snapshot.home(), python)
        } else {
            python.into()
        };
        Self { python, account: variables(snapshot, ACCOUNT_VARIABLES) }
    }

    fn without_sdk(&self, cause: impl std::fmt::Display) -> Error {
        let reason = format!(
            "{} cannot load Modal's SDK ({cause}); run `pip install modal` in a virtual \
             environment, and set terminal.modal_python to its bin/python",
            self.python.display()
        );
        unavailable(NAME, reason)
    }
}

fn variables(snapshot: &Snapshot, names: &str) -> Environment {
    let pair = |name: &str| Some((name.to_owned(), snapshot.var(name)?.to_owned()));
    names.split_whitespace().filter_map(pair).collect()
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Reply {
    pub id: String,
    pub restore_error: Option<String>,
    error: Option<String>,
}

/// One Python process, shared by a profile's sandboxes. It exits when this is dropped.
pub(super) struct Bridge {
    client: Client,
    /// The socket is reached through this, since its path is short and a home's may be long.
    directory: File,
    socket: String,
    masker: Masker,
    exited: CancellationToken,
    _wanted: DropGuard,
}

impl Bridge {
    pub async fn start(snapshot: &Snapshot) -> Result<Self, Error> {
        let (client, place) = (Client::read(snapshot), snapshot.home().join(DIRECTORY));
        let socket = format!("bridge-{:016x}.sock", fastrand::u64(..));
        let spawn = Spawn::new(&client.python)
            .args(["-c", LOADER, &socket])
            .envs(variables(snapshot, MACHINE_VARIABLES))
            .env("PATH", snapshot.child_path())
            .envs(client.account.clone())
            .cwd(&place)
            .stdin(Stdio::Piped)
            .stdout(Stdio::Piped)
            .stderr(Stdio::Piped);
        let directory = spawn_blocking(move || private_directory(&place)).await??;
        let mut child =
            hermes_process::spawn(spawn).await.map_err(|error| client.without_sdk(error))?;
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (child.take_stdin(), child.take_stdout(), child.take_stderr())
        else {
            return Err(unavailable(NAME, "the bridge's pipes could not be opened"));
        };

        let masker = snapshot.masker().clone();
        let greeting = async {
            // If it fails, stderr says why.
            let _ = stdin.write_all(format!("{}\n", json!(SCRIPT)).as_bytes()).await;
            if let Some(reply) = next_reply(&mut BufReader::new(stdout)).await {
                return reply.error.map_or(Ok(()), |error| Err(unavailable(NAME, error)));
            }
            let mut complaint = String::new();
            let _ = (&mut stderr).take(MAX_LINE_BYTES).read_to_string(&mut complaint).await;
            let cause = complaint.lines().last().unwrap_or("it ended without a word");
            Err(client.without_sdk(masker.mask(cause)))
        };
        timeout(START_LIMIT, greeting).await.map_err(|_| client.without_sdk("it hangs"))??;

        let (exited, unwanted) = (CancellationToken::new(), CancellationToken::new());
        let (_wanted, on_exit) = (unwanted.clone().drop_guard(), exited.clone().drop_guard());
        tokio::spawn(async move {
            let (_on_exit, mut nowhere) = (on_exit, tokio::io::sink());
            let dismiss = async {
                unwanted.cancelled().await;
                drop(stdin);
                tokio::time::sleep(EXIT_LIMIT).await;
            };
            tokio::select! {
                _ = tokio::io::copy(&mut stderr, &mut nowhere) => {}
                () = dismiss => {}
            }
            drop(child);
        });
        Ok(Self { client, directory, socket, masker, exited, _wanted })
    }

    pub fn serves(&self, client: &Client) -> bool {
        self.client == *client && !self.exited.is_cancelled()
    }

    pub async fn call(&self, request: Value) -> Result<(Connection, Reply), Error> {
        let path = format!("/proc/self/fd/{}/{}", self.directory.as_raw_fd(), self.socket);
        let (reader, writer) = UnixStream::connect(path).await.map_err(|_| gone())?.into_split();
        let (reader, masker) = (BufReader::new(reader), self.masker.clone());
        let mut connection = Connection { reader, writer, masker };
        let reply = connection.ask(request).await?;
        Ok((connection, reply))
    }
}

/// In the home, so that confined commands cannot use the socket.
fn private_directory(path: &Path) -> Result<File, Error> {
    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(path);
    made.and_then(|()| File::open(path))
        .map_err(|error| unavailable(NAME, format!("cannot write in {}: {error}", path.display())))
}

async fn next_reply(reader: &mut (impl AsyncBufRead + Unpin)) -> Option<Reply> {
    let mut line = String::new();
    reader.take(MAX_LINE_BYTES).read_line(&mut line).await.ok()?;
    serde_json::from_str(&line).ok()
}

fn gone() -> Error {
    unavailable(NAME, "its Python bridge has ended; the next command starts another")
}

pub(super) struct Connection {
    reader: BufReader<OwnedReadHalf>,
    writer: OwnedWriteHalf,
    masker: Masker,
}

impl Connection {
    pub async fn ask(&mut self, request: Value) -> Result<Reply, Error> {
        self.writer.write_all(format!("{request}\n").as_bytes()).await.map_err(|_| gone())?;
        let mut reply = next_reply(&mut self.reader).await.ok_or_else(gone)?;
        let masked = |text: String| self.masker.mask(&text).into_owned();
        reply.restore_error = reply.restore_error.map(masked);
        reply.error.take().map_or(Ok(reply), |error| Err(unavailable(NAME, masked(error))))
    }

    /// Returns once the bridge has ended what the connection held.
    pub async fn close(mut self) {
        drop(self.writer);
        let _ = tokio::io::copy(&mut self.reader, &mut tokio::io::sink()).await;
    }
}

/// Starts programs in one sandbox.
pub(super) struct Execs {
    pub bridge: Arc<Bridge>,
    pub sandbox: String,
}

#[async_trait]
impl Transport for Execs {
    async fn open(&self) -> Result<Channel, Error> {
        let (errors, Reply { id, .. }) = self.bridge.call(json!({"do": "errors"})).await?;
        let argv = ["bash", "-c", BOOTSTRAP];
        let request = json!({"do": "exec", "sandbox": self.sandbox, "errors": id, "argv": argv});
        let (exec, _) = self.bridge.call(request).await?;
        Ok(Channel {
            stdin: Box::new(exec.writer),
            stdout: Box::new(exec.reader),
            stderr: Box::new(errors.reader),
            guard: Box::new(errors.writer),
        })
    }
}
