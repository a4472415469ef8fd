//! Runs one script, and answers its tool calls.

use std::time::Duration;

use hermes_sandbox::{Capture, Captured, Exit, Input, Lingering, Program, Sanitizer, Text};
use hermes_secret::Masker;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use super::frames::{Frames, Item, MAX_CALL_BYTES};
use crate::ToolContext;
use crate::tool::ToolError;

pub(super) const PYTHON: &str = "python3";

pub(super) const MAX_STDOUT_BYTES: usize = 50_000;
const MAX_STDERR_BYTES: usize = 10_000;
const CALLABLE: &[&str] =
    &["terminal", "read_file", "write_file", "search_files", "patch", "web_search", "web_extract"];

pub(super) struct Script<'a> {
    pub code: &'a str,
    pub strict: bool,
    pub timeout: Duration,
    pub max_calls: usize,
}

/// The output is masked, then cut.
pub(super) struct ScriptOutcome {
    pub exit: Exit,
    pub stdout: Captured,
    pub stderr: Captured,
    pub calls: usize,
    /// Names the withheld variables that it seems to have wanted.
    pub hint: Option<String>,
}

impl Script<'_> {
    pub async fn run(&self, cx: &ToolContext) -> Result<ScriptOutcome, ToolError> {
        let isolated = self.strict.then_some("-I");
        let argv = [PYTHON].into_iter().chain(isolated).chain([
            "-uB",
            "-Xutf8",
            "-c",
            include_str!("runner.py"),
        ]);
        let program = Program {
            argv: argv.map(str::to_owned).collect(),
            timeout: Some(self.timeout),
            ..Program::default()
        };
        let sandbox = cx.sandbox_context().await?;
        let mut process = cx.sandbox.spawn(&sandbox, program).await?;
        let (masker, exited) = (process.masker.clone(), CancellationToken::new());

        let mut stdout =
            Text::new(Lingering::new(process.stdout.take(), exited.clone()), &masker, false);
        let [mut kept, kept_errors] =
            [MAX_STDOUT_BYTES, MAX_STDERR_BYTES].map(|limit| process.capture(limit));
        let collect = async {
            while let Some(text) = stdout.next().await {
                kept.push(&text).await;
            }
            kept.finish()
        };
        let stderr = Lingering::new(process.stderr.take(), exited.clone());
        let mut server =
            Server { cx, script: self, stdin: process.stdin.take(), exited: &exited, calls: 0 };
        let wait = async {
            let _announce = exited.drop_guard_ref();
            process.wait().await
        };
        let (exit, mut stdout, mut stderr) =
            tokio::join!(wait, collect, server.serve(stderr, &masker, kept_errors));
        let exit = exit?;
        stdout.text = cx.sandbox.mask_again(&sandbox, stdout.text).await;
        stderr.text = cx.sandbox.mask_again(&sandbox, stderr.text).await;
        let hint = process.withheld.hint(self.code, (exit.code != 0).then_some(&stderr.text));
        Ok(ScriptOutcome { exit, stdout, stderr, calls: server.calls, hint })
    }
}

struct Server<'a> {
    cx: &'a ToolContext,
    script: &'a Script<'a>,
    stdin: Option<Input>,
    exited: &'a CancellationToken,
    calls: usize,
}

#[derive(Deserialize)]
struct Call {
    name: String,
    arguments: serde_json::Map<String, Value>,
}

impl Server<'_> {
    /// Sends the job, answers calls until the script ends, and returns the rest of its stderr.
    async fn serve(
        &mut self,
        mut stderr: Lingering,
        masker: &Masker,
        mut kept: Capture,
    ) -> Captured {
        // It keeps calls apart from ordinary output, and is no secret: a script may call anyway.
        let marker = format!("\x1e{:032x}", fastrand::u128(..));
        let tools: Vec<_> = CALLABLE.iter().filter(|name| self.cx.host.offers(name)).collect();
        let job = json!({
            "code": self.script.code, "strict": self.script.strict, "tools": tools,
            "marker": marker, "module": include_str!("hermes_tools.py"),
        });
        let exited = self.exited;
        exited.run_until_cancelled(self.send(job)).await;

        let (mut frames, mut sanitizer) = (Frames::new(&marker), Sanitizer::new(masker, false));
        while let Some(bytes) = stderr.next().await {
            frames.push(bytes);
            while let Some(item) = frames.next() {
                match item {
                    Item::Text(bytes) => kept.push(&sanitizer.push(bytes).await).await,
                    // A call does not outlive its script.
                    call => drop(exited.run_until_cancelled(self.answer(call)).await),
                }
            }
        }
        kept.push(&(sanitizer.push(frames.rest().to_vec()).await + &sanitizer.finish().await))
            .await;
        kept.finish()
    }

    async fn answer(&mut self, item: Item) {
        let call = match item {
            Item::Call(bytes) => match spawn_blocking(move || serde_json::from_slice(&bytes)).await
            {
                Ok(parsed) => parsed.map_err(|error| format!("bad arguments: {error}")),
                Err(error) => Err(error.to_string()),
            },
            _ => Err(format!("a call has at most {} MiB", MAX_CALL_BYTES >> 20)),
        };
        let refusal = |error: String| json!({"success": false, "error": error});
        let result = match call {
            Err(error) => refusal(error),
            Ok(Call { name, .. }) if !CALLABLE.contains(&&*name) => {
                refusal(format!("a script cannot call {name}"))
            }
            Ok(_) if self.calls >= self.script.max_calls => refusal(format!(
                "a script may make {} tool calls (code_execution.max_tool_calls)",
                self.calls
            )),
            Ok(Call { name, mut arguments }) => {
                if name == "search_files" {
                    arguments.insert("as_records".into(), true.into());
                }
                self.calls += 1;
                self.cx.host.call_tool(&name, arguments.into()).await
            }
        };
        self.send(result).await;
    }

    /// A script that no longer listens is about to be found dead.
    async fn send(&mut self, message: Value) {
        if let Some(stdin) = &mut self.stdin {
            let _ = stdin.write_all(format!("{message}\n").as_bytes()).await;
            let _ = stdin.flush().await;
        }
    }
}
