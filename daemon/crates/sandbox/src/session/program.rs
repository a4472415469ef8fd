//! A program with raw streams, confined as commands are.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hermes_config::keys::terminal;
use hermes_secret::Masker;
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::running::{self, Exit};
use super::{Context, Mode, Session};
use crate::backend::{Input, KillOnDrop, Launch, Output};
use crate::output::{Capture, OutputDirectory};
use crate::{Error, Withheld};

/// It gets the session's directory and exports, and changes neither.
#[derive(Clone, Default)]
pub struct Program {
    /// Started as it is, with no shell.
    pub argv: Vec<String>,
    /// Laid over what a command would get.
    pub env: BTreeMap<String, String>,
    /// A relative path starts from the session's directory.
    pub workdir: Option<PathBuf>,
    /// By default `terminal.timeout`.
    pub timeout: Option<Duration>,
    /// It does not get the session's exports.
    pub without_exports: bool,
    /// It makes or removes worktrees, so the file wall must let it see the whole repository.
    pub manages_worktrees: bool,
}

/// A running [`Program`]. Its output is not masked. Dropping it ends all that it started.
pub struct Process {
    /// Drop it to close it.
    pub stdin: Option<Input>,
    pub stdout: Option<Output>,
    pub stderr: Option<Output>,
    /// For its output.
    pub masker: Masker,
    pub withheld: Withheld,
    outputs: OutputDirectory,
    waiting: Option<JoinHandle<Result<Exit, Error>>>,
    exit: Option<Exit>,
    _guard: KillOnDrop,
}

impl Process {
    /// A place for its masked output, of which a result shows at most `limit` bytes.
    pub fn capture(&self, limit: usize) -> Capture {
        Capture::new(Some(&self.outputs), limit)
    }

    /// The timeout and the run's stop apply whether or not this is called.
    pub async fn wait(&mut self) -> Result<Exit, Error> {
        if let Some(waiting) = &mut self.waiting {
            let result = waiting.await;
            self.waiting = None;
            self.exit = Some(result??);
        }
        self.exit.clone().ok_or(Error::Ended)
    }
}

impl Session {
    pub async fn spawn(self: &Arc<Self>, cx: &Context, program: Program) -> Result<Process, Error> {
        self.start_program(cx, program).instrument(running::span("program", cx)).await
    }

    async fn start_program(
        self: &Arc<Self>,
        cx: &Context,
        program: Program,
    ) -> Result<Process, Error> {
        if program.argv.iter().chain(program.env.values()).any(|text| text.contains('\0')) {
            return Err(Error::Nul);
        }
        let mut prepared = self.prepare(cx).await?;
        if program.without_exports {
            prepared.exports = Default::default();
        }
        if let Some(files) = &mut prepared.access.walls.files {
            files.manages_worktrees = program.manages_worktrees;
        }
        let mut env = prepared.unattended_env("");
        env.extend(prepared.exports.set.clone());
        env.retain(|name, _| !prepared.exports.unset.contains(name));
        env.extend(program.env);
        let cwd = match (&prepared.directory, program.workdir) {
            (Some(own), Some(asked)) if !asked.starts_with("~") => Some(own.join(asked)),
            (own, asked) => asked.or(own.clone()),
        };
        let launch = Launch { argv: program.argv, env, cwd, stdin: true, pty: false };
        // Without the wall's root there is nowhere to go back to.
        let root = prepared.access.walls.files.as_ref().and_then(|files| files.root.clone());
        let (started, guard) = match self.start(cx, &prepared, launch, Mode::Foreground).await {
            Err(Error::Directory { path, reason })
                if Some(&path) == prepared.directory.as_ref() && Some(&path) != root.as_ref() =>
            {
                self.state.lock().shell.move_to(prepared.kind, None);
                let reason = format!("{reason}; the session is back in its starting directory");
                return Err(Error::Directory { path, reason });
            }
            other => other?,
        };

        let configured = || Duration::from_secs(prepared.access.snapshot.get(&terminal::TIMEOUT));
        let timeout = program.timeout.unwrap_or_else(configured);
        let (tree, cancel, busy) = (started.tree, cx.cancel.clone(), prepared.busy);
        let waiting = tokio::spawn(
            async move {
                let _busy = busy;
                running::wait(&*tree, timeout, &cancel).await
            }
            .in_current_span(),
        );
        Ok(Process {
            stdin: started.stdin,
            stdout: Some(started.stdout),
            stderr: started.stderr,
            masker: prepared.masker,
            withheld: prepared.withheld,
            outputs: prepared.outputs,
            waiting: Some(waiting),
            exit: None,
            _guard: guard,
        })
    }
}
