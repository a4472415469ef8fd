//! The `process` tool.

use std::path::Path;
use std::time::Duration;

use async_trait::async_trait;
use hermes_config::keys::terminal;
use hermes_model::ToolSpec;
use hermes_sandbox::Job;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::hints::add_saved_output;
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{Proposal, ToolContext, arguments};

const DESCRIPTION: &str = "Manage this session's background commands. poll gives status and recent \
output, log pages through output by line (the end by default), wait blocks until exit, write sends \
data to stdin, submit adds Enter, close ends stdin.";

const LISTED_BYTES: usize = 200;
const RECENT_BYTES: usize = 2000;
const LOG_LINES: usize = 200;

/// What is typed into one of these is a command, and needs the same approval.
const SHELLS: [&str; 9] = ["sh", "bash", "dash", "zsh", "ksh", "fish", "ssh", "su", "$SHELL"];

pub(super) struct Process(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    action: Action,
    /// From terminal; not for list
    session_id: Option<String>,
    #[serde(default)]
    data: String,
    /// Seconds to wait
    timeout: Option<u64>,
    /// Lines of log to skip
    offset: Option<usize>,
    limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Action {
    List,
    Poll,
    Log,
    Wait,
    Kill,
    Write,
    Submit,
    Close,
}

impl Action {
    fn of(args: &Value) -> Option<Self> {
        Self::deserialize(&args["action"]).ok()
    }
}

impl Process {
    pub fn new() -> Self {
        Self(arguments::spec::<Args>("process", DESCRIPTION))
    }
}

#[async_trait]
impl Tool for Process {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        "terminal"
    }

    fn read_only(&self, args: &Value) -> bool {
        matches!(Action::of(args), Some(Action::List | Action::Poll | Action::Log | Action::Wait))
    }

    /// The calls after a `wait` are meant to see what it waited for.
    fn parallel(&self, args: &Value) -> bool {
        self.read_only(args) && Action::of(args) != Some(Action::Wait)
    }

    fn preview(&self, args: &Value) -> String {
        let words = ["action", "session_id"].iter().filter_map(|name| args[name].as_str());
        words.collect::<Vec<_>>().join(" ")
    }

    fn propose(&self, args: &Value, cx: &ToolContext) -> Result<Option<Proposal>, ToolOutput> {
        let args: Args = parse_args(args.clone())?;
        let command = match args.action {
            Action::Write => args.data,
            Action::Submit => args.data + "\n",
            _ => return Ok(None),
        };
        let jobs = cx.sandbox.jobs();
        let job = jobs.iter().find(|job| Some(&job.id) == args.session_id.as_ref());
        let job = job.ok_or_else(not_found)?;
        let mut words = job.command.split(|c: char| c.is_whitespace() || "/;|&()'\"".contains(c));
        let is_live_shell = job.exit_code().is_none() && words.any(|word| SHELLS.contains(&word));
        Ok(is_live_shell.then_some(Proposal::Command { command, workdir: None }))
    }

    fn refused(&self, reason: String) -> ToolOutput {
        failed(ToolError::new(reason))
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let args: Args = parse_args(args)?;
        let jobs = cx.sandbox.jobs();
        let found = jobs.iter().find(|job| Some(&job.id) == args.session_id.as_ref());
        let result = match (args.action, found) {
            (Action::List, _) => {
                Ok(json!({"processes": jobs.iter().map(|job| listed(job)).collect::<Vec<_>>()}))
            }
            (_, None) => return Ok(not_found()),
            (Action::Poll, Some(job)) => Ok(record(job, RECENT_BYTES)),
            (Action::Log, Some(job)) => Ok(log(job, &args, cx)),
            (Action::Wait, Some(job)) => Ok(wait(job, args.timeout, cx).await),
            (Action::Kill, Some(job)) => {
                let status = if job.exit_code().is_some() { "already_exited" } else { "killed" };
                job.kill().await;
                Ok(outcome(job, status))
            }
            (Action::Write, Some(job)) => write(job, args.data, cx).await,
            (Action::Submit, Some(job)) => write(job, args.data + "\n", cx).await,
            (Action::Close, Some(job)) => {
                job.close_input().await.map(|()| json!({"status": "ok"})).map_err(ToolError::new)
            }
        };
        let mut value = match result {
            Ok(value) => value,
            Err(error) => return Ok(failed(error)),
        };
        for field in ["output", "output_preview"] {
            if let (Some(job), Some(Value::String(text))) = (found, value.get_mut(field)) {
                let context = cx.sandbox_context().await?;
                *text = cx.sandbox.mask_again(&context, std::mem::take(text)).await;
                add_saved_output(&mut value, "full_output_path", job.saved_output());
            }
        }
        Ok(ToolOutput::ok(value))
    }
}

fn not_found() -> ToolOutput {
    let error = "this session has no job with that session_id; list shows those it has";
    ToolOutput::failed(json!({"status": "not_found", "error": error}))
}

fn failed(error: ToolError) -> ToolOutput {
    ToolOutput::failed(json!({"status": "error", "error": error.to_string()}))
}

fn end_of(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

fn status(job: &Job) -> &'static str {
    if job.exit_code().is_some() { "exited" } else { "running" }
}

fn with_exit_code(mut value: Value, job: &Job) -> Value {
    if let Some(code) = job.exit_code() {
        value["exit_code"] = code.into();
    }
    value
}

fn record(job: &Job, preview_bytes: usize) -> Value {
    let value = json!({
        "session_id": job.id,
        "command": &job.command[..job.command.floor_char_boundary(LISTED_BYTES)],
        "pid": job.pid,
        "uptime_seconds": job.uptime().as_secs(),
        "status": status(job),
        "output_preview": end_of(&job.log().text, preview_bytes),
    });
    with_exit_code(value, job)
}

fn listed(job: &Job) -> Value {
    let mut value = record(job, LISTED_BYTES);
    value["cwd"] = job.cwd.as_deref().map(Path::to_string_lossy).into();
    let started = jiff::Timestamp::try_from(job.started_at).ok();
    value["started_at"] = started.map(|started| format!("{started:.0}")).into();
    value
}

fn outcome(job: &Job, status: &str) -> Value {
    let output = job.log().text;
    let value =
        json!({"session_id": job.id, "status": status, "output": end_of(&output, RECENT_BYTES)});
    with_exit_code(value, job)
}

fn log(job: &Job, args: &Args, cx: &ToolContext) -> Value {
    let (status, log) = (status(job), job.log());
    let lines: Vec<&str> = log.text.lines().collect();
    let limit = args.limit.filter(|&limit| limit > 0).unwrap_or(LOG_LINES);
    let first = match args.offset {
        Some(offset) => offset.saturating_sub(log.dropped_lines).min(lines.len()),
        None => lines.len().saturating_sub(limit),
    };
    let page = &lines[first..lines.len().min(first.saturating_add(limit))];
    let text = page.join("\n");
    let output = end_of(&text, cx.snapshot().get(&terminal::OUTPUT_MAX_BYTES));
    let last = log.dropped_lines + first + page.len();
    let showing = match page.len() {
        0 => "no lines".to_owned(),
        _ => format!("lines {}-{last}", last - output.matches('\n').count()),
    };
    json!({
        "session_id": job.id,
        "status": status,
        "output": output,
        "total_lines": log.dropped_lines + lines.len(),
        "showing": showing,
    })
}

async fn wait(job: &Job, asked: Option<u64>, cx: &ToolContext) -> Value {
    let longest = cx.snapshot().get(&terminal::TIMEOUT);
    let seconds = asked.filter(|&asked| asked > 0).map_or(longest, |asked| asked.min(longest));
    tokio::select! {
        biased;
        () = job.wait() => outcome(job, "exited"),
        () = cx.scope.cancel.cancelled() => outcome(job, "interrupted"),
        () = tokio::time::sleep(Duration::from_secs(seconds)) => {
            let mut value = outcome(job, "timeout");
            value["timeout_note"] = format!("still running after {seconds} s; wait again").into();
            value
        }
    }
}

async fn write(job: &Job, data: String, cx: &ToolContext) -> Result<Value, ToolError> {
    if job.exit_code().is_some() {
        return Ok(outcome(job, "already_exited"));
    }
    let written = cx.scope.cancel.run_until_cancelled(job.write(data.as_bytes())).await;
    written.unwrap_or(Err(hermes_sandbox::Error::Stopped))?;
    Ok(json!({"status": "ok", "bytes_written": data.len()}))
}
