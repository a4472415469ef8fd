//! `execute_code`: a Python script in the session's sandbox that can call the other tools.
//!
//! Its calls leave on stderr and their results return on stdin, so no backend needs a socket.

mod frames;
mod script;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use hermes_config::{Snapshot, keys};
use hermes_model::ToolSpec;
use hermes_sandbox::Capabilities;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::terminal::hints::{add_hint, add_saved_output};
use crate::tool::{Tool, ToolError, ToolOutput, parse_args};
use crate::{Proposal, ToolContext, arguments};
use script::{PYTHON, Script, ScriptOutcome};

pub(crate) fn tools() -> Vec<Arc<dyn Tool>> {
    vec![Arc::new(ExecuteCode(arguments::spec::<Args>(
        "execute_code",
        "Run a Python script, to compute or to make many tool calls and print only what matters. No state carries over. \
         `from hermes_tools import ...` gives those you have of terminal(command, timeout, workdir), read_file, write_file, \
         patch, search_files, web_search and web_extract, which return dicts, and json_parse, shell_quote and retry(fn).",
    )))]
}

struct ExecuteCode(ToolSpec);

#[derive(Deserialize, JsonSchema)]
struct Args {
    code: String,
}

#[async_trait]
impl Tool for ExecuteCode {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn toolset(&self) -> &str {
        "code_execution"
    }

    /// What a remote sandbox has is unknown until it starts.
    fn available(&self, snapshot: &Snapshot) -> bool {
        let path = snapshot.child_path();
        let mut directories = ["/usr/bin", "/usr/local/bin"].into_iter().chain(path.split(':'));
        !Capabilities::of(snapshot).runs_on_host
            || directories.any(|directory| Path::new(directory).join(PYTHON).is_file())
    }

    fn propose(&self, args: &Value, _cx: &ToolContext) -> Result<Option<Proposal>, ToolOutput> {
        let Args { code } = parse_args(args.clone())?;
        Ok(Some(Proposal::Script { code }))
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let Args { code } = parse_args(args)?;
        let (snapshot, started) = (cx.snapshot(), Instant::now());
        let seconds = snapshot.get(&keys::tools::CODE_TIMEOUT);
        let script = Script {
            code: &code,
            strict: snapshot.get(&keys::tools::CODE_MODE) == keys::tools::CodeMode::Strict,
            timeout: Duration::from_secs(seconds),
            max_calls: snapshot.get(&keys::tools::CODE_MAX_TOOL_CALLS),
        };
        let ScriptOutcome { exit, stdout, stderr, calls, hint } = script.run(cx).await?;
        let (status, why) = match exit.code {
            _ if exit.stopped => ("interrupted", "The run was stopped.".into()),
            _ if exit.timed_out => (
                "timeout",
                format!("The script was ended after {seconds} seconds (code_execution.timeout)."),
            ),
            0 => ("success", String::new()),
            code => ("error", format!("The script exited with code {code}.")),
        };
        let stdout_bytes = stdout.total_bytes;
        let captured = stdout_bytes.min(script::MAX_STDOUT_BYTES as u64);
        let mut result = json!({
            "status": status, "output": stdout.text, "exit_code": exit.code, "tool_calls_made": calls,
            "duration_seconds": (started.elapsed().as_secs_f64() * 100.0).round() / 100.0,
            "stdout_truncated": captured < stdout_bytes, "stdout_bytes_captured": captured,
            "stdout_bytes_total": stdout_bytes, "stdout_bytes_omitted": stdout_bytes - captured,
        });
        add_hint(&mut result, (!exit.notes.is_empty()).then(|| exit.notes.join("\n")));
        add_hint(&mut result, hint);
        add_saved_output(&mut result, "full_output_path", stdout.saved);
        if status == "success" {
            return Ok(ToolOutput::ok(result));
        }
        result["error"] = format!("{}\n{why}", stderr.text.trim_end()).trim_start().into();
        add_saved_output(&mut result, "full_error_path", stderr.saved);
        Ok(ToolOutput::failed(result))
    }
}
