//! One request to the helper or the script.

use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio_util::task::AbortOnDropHandle;

use super::error::{FileError, TIMEOUT};
use super::helper;
use super::wire::Reply;
use crate::{Context, Output, Process, Program, Session};

const MAX_REASON_BYTES: u64 = 4096;
const SCRIPT: &str = include_str!("files.sh");
/// The supervisor is this program too, and the link works even if the file is hidden or replaced.
const THIS_PROGRAM: &str = "/proc/self/exe";

/// A local program that connects to an abstract socket, for `sandbox check`.
pub(crate) fn connect_program(name: &str) -> Vec<String> {
    [THIS_PROGRAM, helper::FLAG, "connect", name].map(String::from).into()
}

/// Dropping it ends the process.
pub(super) struct Call {
    pub reply: Reply<BufReader<Output>>,
    process: Process,
    stderr: AbortOnDropHandle<Vec<u8>>,
}

/// The files of one session.
pub struct Files<'a> {
    pub(super) session: &'a Arc<Session>,
    pub(super) context: &'a Context,
    pub(super) shell: bool,
}

impl<'a> Files<'a> {
    pub fn new(session: &'a Arc<Session>, context: &'a Context) -> Self {
        Self { session, context, shell: !session.is_local(context) }
    }

    /// Uses the remote backends' script on any backend, so that it can be tested locally.
    #[doc(hidden)]
    pub fn through_shell(self) -> Self {
        Self { shell: true, ..self }
    }

    pub(super) async fn start(&self, request: &[&str], input: Vec<u8>) -> Result<Call, FileError> {
        let program: &[&str] = match self.shell {
            true => &["bash", "--norc", "-c", SCRIPT, "files"],
            false => &[THIS_PROGRAM, helper::FLAG],
        };
        let argv = program.iter().chain(request).map(|&word| word.to_owned()).collect();
        // A session's start-up file could print into the reply.
        let env = [("BASH_ENV".to_owned(), String::new())].into();
        let program = Program { argv, env, timeout: Some(TIMEOUT), ..Program::default() };
        let mut process = self.session.spawn(self.context, program).await?;
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) =
            (process.stdin.take(), process.stdout.take(), process.stderr.take())
        else {
            return Err(FileError::Garbled);
        };
        let stderr = AbortOnDropHandle::new(tokio::spawn(async move {
            // If the process stops reading, its exit code says why.
            let feed = async move {
                let _ = stdin.write_all(&input).await;
                let _ = stdin.shutdown().await;
            };
            let mut reason = Vec::new();
            let listen = async {
                (&mut stderr).take(MAX_REASON_BYTES).read_to_end(&mut reason).await?;
                tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await
            };
            let _ = tokio::join!(feed, listen);
            reason
        }));
        Ok(Call { reply: Reply(BufReader::new(stdout)), process, stderr })
    }
}

impl Call {
    /// Gives `parsed` if the process succeeded. Its own failure explains more than a short reply.
    pub async fn finish<T>(mut self, parsed: Result<T, FileError>) -> Result<T, FileError> {
        let exit = tokio::select! {
            exit = self.process.wait() => exit?,
            // The rest of a reply that was not understood must not block the process.
            _ = async { tokio::io::copy(&mut self.reply.0, &mut tokio::io::sink()).await } => {
                self.process.wait().await?
            }
        };
        if exit.stopped || exit.timed_out {
            return Err(if exit.stopped { FileError::Stopped } else { FileError::TimedOut });
        }
        if !exit.notes.is_empty() {
            return Err(FileError::Failed(exit.notes.join("; ")));
        }
        if exit.code == 0 {
            return parsed;
        }
        let stderr = tokio::time::timeout(Duration::from_secs(5), self.stderr).await;
        let stderr = stderr.ok().and_then(Result::ok).unwrap_or_default();
        Err(FileError::Failed(match String::from_utf8_lossy(&stderr).trim() {
            "" => format!("the file operation ended with code {}", exit.code),
            reason => reason.to_owned(),
        }))
    }
}
