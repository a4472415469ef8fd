//! The path that every process of a session takes: grants, start, and the wait for its end.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use hermes_secret::Masker;
use tokio_util::sync::CancellationToken;

use super::state::{Exports, RUN_VARIABLE};
use super::{BusyGuard, Context, Mode, Session};
use crate::backend::{Access, Environment, KillOnDrop, Launch, Sandbox, Started, Tree};
use crate::grants::{Grants, Withheld};
use crate::kind::BackendKind;
use crate::output::{OutputDirectory, session_directory};
use crate::shell::unattended_variables;
use crate::{Error, backends, local};

const TIMED_OUT: i32 = 124;
const STOPPED: i32 = 130;

/// How long a stop waits to hear that a program has started, so that it can see it end.
const START_GRACE: Duration = Duration::from_secs(2);

/// How a process ended.
#[derive(Clone, Debug, Default)]
pub struct Exit {
    /// 128 plus the signal if one ended it, 124 after a timeout and 130 after a stop.
    pub code: i32,
    pub timed_out: bool,
    pub stopped: bool,
    /// What the model should know about how the sandbox treated it.
    pub notes: Vec<String>,
}

impl Exit {
    pub(super) fn stopped() -> Self {
        Self { code: STOPPED, stopped: true, ..Self::default() }
    }
}

/// Everything about one process that is settled before it starts.
pub(super) struct Prepared {
    pub kind: &'static BackendKind,
    pub access: Access,
    pub grants: Grants,
    pub masker: Masker,
    pub withheld: Withheld,
    pub outputs: OutputDirectory,
    /// Without `exports`, which the caller lays over it.
    pub env: Environment,
    pub exports: Exports,
    pub directory: Option<PathBuf>,
    pub busy: BusyGuard,
    sandbox: Arc<dyn Sandbox>,
}

impl Prepared {
    /// The environment of a process with no terminal. What the operator granted or fixed stands.
    pub fn unattended_env(&self, script: &str) -> Environment {
        let mut env = unattended_variables(script, &self.exports.set, &self.env);
        for (name, value) in &self.env {
            if !self.kind.is_local() || self.grants.has(name) || !env.contains_key(name) {
                env.insert(name.clone(), value.clone());
            }
        }
        if let Some(editor) = env.get("VISUAL").cloned() {
            env.entry("EDITOR".into()).or_insert(editor);
        }
        env
    }
}

impl Session {
    pub(super) async fn prepare(self: &Arc<Self>, cx: &Context) -> Result<Prepared, Error> {
        self.unless_stopped(cx, async {
            let busy = self.busy();
            let snapshot = cx.live.now();
            let kind = backends::configured(&snapshot)?;
            let walls = self.walls(&snapshot, &cx.grants).await?;
            let (holder, on_host) = (self.holder(), self.host_directory(&snapshot));
            let sandbox = holder.sandbox(&snapshot, kind, &walls, on_host).await?;
            let grants = Grants::of(&snapshot, kind, &cx.grants);
            let name = session_directory(&holder.id);
            let outputs = OutputDirectory {
                files: self.pool()?.outputs.clone(),
                in_sandbox: sandbox.locate(&snapshot, &name),
                name,
            };
            let deadline = self.pool()?.deadline.get().cloned();
            let mut access = Access {
                outputs: outputs.files.published(&outputs.name),
                files: grants.files(&snapshot).await?,
                ca_bundle: None,
                linked_skills: cx.linked_skills.clone(),
                programs: Default::default(),
                deadline,
                walls,
                snapshot,
            };
            let connected = holder.connect(cx, &*sandbox, &mut access).await?;
            sandbox.sync(&access).await?;

            let login = sandbox.login_environment(&access).await?;
            let mut env = grants.environment(&access.snapshot, &login);
            if let Some(connected) = connected {
                connected.prepare_environment(&mut env)?;
            }
            if kind.is_local() && access.walls.files.is_some() {
                local::fit_to_file_wall(&mut access, &mut env);
            }
            env.insert(RUN_VARIABLE.into(), cx.run_id.to_string());
            env.insert("HERMES_SESSION_ID".into(), self.id.to_string());
            let masker = grants.masker(&access.snapshot, &access.files).await;

            let shell = &mut self.state.lock().shell;
            let mut exports = shell.exports_on(kind);
            exports.set.retain(|name, value| !grants.has(name) && !grants.appear_in(value));
            exports.unset.retain(|name| !grants.has(name));
            let directory = shell.directories.get(kind).map(PathBuf::from);
            let is_given = |name: &str| env.contains_key(name) || exports.set.contains_key(name);
            let withheld = Withheld::of(&access.snapshot, &login, is_given);
            Ok(Prepared {
                kind,
                access,
                grants,
                masker,
                withheld,
                outputs,
                env,
                exports,
                directory,
                busy,
                sandbox,
            })
        })
        .await
    }

    pub(super) async fn start(
        &self,
        cx: &Context,
        prepared: &Prepared,
        launch: Launch,
        mode: Mode,
    ) -> Result<(Started, KillOnDrop), Error> {
        let pool = self.pool()?;
        let start = prepared.sandbox.start(&prepared.access, launch);
        let starting = self.unless_stopped(cx, start).await?;
        let given_up = async {
            let stopped = self.unless_stopped(cx, std::future::pending()).await;
            tokio::time::sleep(START_GRACE).await;
            stopped
        };
        let started = tokio::select! {
            started = starting => started?,
            stopped = given_up => return stopped,
        };
        tracing::debug!(pid = started.pid, "process started");
        let guard = KillOnDrop::new(started.tree.clone());
        pool.track(&self.id, &cx.run_id, started.tree.clone(), mode);
        // A stop that came just now may have looked for this tree before it was tracked.
        if let Err(error) = self.unless_stopped(cx, async { Ok(()) }).await {
            started.tree.kill().await;
            return Err(error);
        }
        Ok((started, guard))
    }

    async fn unless_stopped<T>(
        &self,
        cx: &Context,
        work: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        tokio::select! {
            biased;
            () = cx.cancel.cancelled() => Err(Error::Stopped),
            () = self.ended.cancelled() => Err(Error::Ended),
            result = work => result,
        }
    }
}

/// Covers one process, from its sandbox's start to its own end. Its text may hold a secret, and is
/// left out.
pub(super) fn span(kind: &'static str, cx: &Context) -> tracing::Span {
    tracing::info_span!("process", kind, backend = %crate::backend_name(&cx.live.now()))
}

/// Waits for the first process. A timeout or a stop ends the whole tree before this returns.
pub(super) async fn wait(
    tree: &dyn Tree,
    timeout: Duration,
    cancel: &CancellationToken,
) -> Result<Exit, Error> {
    let exit = tokio::select! {
        biased;
        () = cancel.cancelled() => Exit::stopped(),
        code = tree.wait() => return Ok(Exit { code: code?, notes: tree.notes(), ..Exit::default() }),
        () = tokio::time::sleep(timeout) => {
            Exit { code: TIMED_OUT, timed_out: true, ..Exit::default() }
        }
    };
    tree.kill().await;
    tracing::debug!(exit.timed_out, exit.stopped, "process killed");
    Ok(exit)
}
