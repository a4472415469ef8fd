//! The `terminal` tool.

use std::convert::Infallible;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use async_trait::async_trait;
use hermes_config::keys::{api, terminal};
use hermes_model::ToolSpec;
use hermes_sandbox::{Command, Finished};
use hermes_secret::{MASK, contains_mask};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::watch;

use super::hints::{add_hint, add_saved_output};
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{Proposal, ToolContext, arguments};

const DESCRIPTION: &str = "Run a bash command. The directory and exported variables carry over \
between calls; stdin is empty, and stdout and stderr come back together. Use background for \
servers and long jobs, then the process tool. Prefer the file tools for reading, searching and \
editing files.";

/// How often a running command's output is sent to a caller who has asked for it.
const UPDATE_INTERVAL: Duration = Duration::from_millis(100);
/// The same for the console, where nobody may be looking. A shorter command sends none.
const CONSOLE_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Terminal(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    command: String,
    /// Return a session_id at once
    #[serde(default)]
    background: bool,
    /// Seconds; foreground only
    #[schemars(with = "Option<u64>")]
    timeout: Option<f64>,
    /// Directory for this call only
    workdir: Option<String>,
    /// Give it a terminal
    #[serde(default)]
    pty: bool,
    #[serde(default)]
    #[schemars(skip)]
    notify_on_complete: bool,
    #[serde(default)]
    #[schemars(skip)]
    watch_patterns: Vec<String>,
}

impl Terminal {
    pub fn new() -> Self {
        Self(arguments::spec::<Args>("terminal", DESCRIPTION))
    }
}

#[async_trait]
impl Tool for Terminal {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        "terminal"
    }

    fn propose(&self, args: &Value, cx: &ToolContext) -> Result<Option<Proposal>, ToolOutput> {
        let args: Args = parse_args(args.clone())?;
        command(&args, cx).map_err(|reason| not_run("error", reason))?;
        let workdir = args.workdir.filter(|workdir| !workdir.is_empty());
        Ok(Some(Proposal::Command { command: args.command, workdir }))
    }

    fn refused(&self, reason: String) -> ToolOutput {
        not_run("blocked", reason)
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let args: Args = parse_args(args)?;
        let command = match command(&args, cx) {
            Ok(command) => command,
            Err(reason) => return Ok(not_run("error", reason)),
        };
        let context = cx.sandbox_context().await?;
        let result = if args.background {
            cx.sandbox.start_job(&context, command).await.map(|job| {
                let mut value = json!({
                    "output": "Started in the background.",
                    "exit_code": 0,
                    "error": null,
                    "session_id": job.id,
                    "pid": job.pid,
                });
                if args.notify_on_complete || !args.watch_patterns.is_empty() {
                    value["notify_unsupported"] =
                        "No notice will be sent; use the process tool to poll or wait.".into();
                }
                add_hint(&mut value, job.hint.clone());
                ToolOutput::ok(value)
            })
        } else if cx.host.wants_updates() || cx.snapshot().get(&api::CONSOLE) {
            let (sender, tail) = watch::channel(String::new());
            let command = Command { tail: Some(sender), ..command };
            tokio::select! {
                done = Box::pin(cx.sandbox.run(&context, command, None)) => done.map(finished),
                never = send_updates(tail, cx) => match never {},
            }
        } else {
            cx.sandbox.run(&context, command, None).await.map(finished)
        };
        Ok(result.unwrap_or_else(|error| not_run("error", error)))
    }
}

async fn send_updates(mut tail: watch::Receiver<String>, cx: &ToolContext) -> Infallible {
    let (delay, interval) = match cx.host.wants_updates() {
        true => (Duration::ZERO, UPDATE_INTERVAL),
        false => (CONSOLE_INTERVAL, CONSOLE_INTERVAL),
    };
    tokio::time::sleep(delay).await;
    while tail.changed().await.is_ok() {
        let tail = tail.borrow_and_update().clone();
        cx.host.show_output(tail);
        tokio::time::sleep(interval).await;
    }
    std::future::pending().await
}

fn command(args: &Args, cx: &ToolContext) -> Result<Command, String> {
    if args.command.trim().is_empty() {
        return Err("the command is empty".into());
    }
    if contains_mask(&args.command) {
        return Err(format!(
            "the command contains {MASK}, which only stands for a secret and could overwrite it; \
             use the secret's variable, or leave that part of the file alone"
        ));
    }
    let snapshot = cx.snapshot();
    let longest =
        snapshot.get(&terminal::MAX_FOREGROUND_TIMEOUT).max(snapshot.get(&terminal::TIMEOUT));
    // Models send 0 for "the default".
    let timeout = args.timeout.filter(|&seconds| seconds > 0.0 && !args.background);
    if timeout.is_some_and(|seconds| seconds > longest as f64) {
        return Err(format!(
            "a timeout can be {longest} s at most; use background for longer work"
        ));
    }
    Ok(Command {
        script: args.command.clone(),
        workdir: args.workdir.as_deref().filter(|workdir| !workdir.is_empty()).map(PathBuf::from),
        timeout: timeout.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()),
        pty: args.pty,
        pristine: false,
        tail: None,
    })
}

fn finished(done: Finished) -> ToolOutput {
    let mut output = done.output.trim_end().to_owned();
    if done.timed_out || done.stopped {
        let seconds = done.timeout.as_secs_f64();
        let cause = if done.stopped {
            "the command was stopped".into()
        } else {
            format!("the command timed out after {seconds} s; raise timeout or use background")
        };
        let gap = if output.is_empty() { "" } else { "\n" };
        output += &format!("{gap}[hermesd: {cause}]");
    }
    let mut value = json!({"output": output, "exit_code": done.exit_code, "error": null});
    add_saved_output(&mut value, "full_output_path", done.saved);
    add_hint(&mut value, done.hint);
    if done.exit_code == 0 { ToolOutput::ok(value) } else { ToolOutput::failed(value) }
}

fn not_run(status: &str, reason: impl Display) -> ToolOutput {
    let error = reason.to_string();
    ToolOutput::failed(json!({"output": "", "exit_code": -1, "error": error, "status": status}))
}
