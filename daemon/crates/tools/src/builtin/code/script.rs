//! Runs one script, and answers its tool calls.

use std::time::Duration;

use hermes_sandbox::{Exit, HeadAndTail, Input, Lingering, Program, Text};
use hermes_secret::Masker;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio_util::sync::CancellationToken;

use super::frames::{Frames, Item, MAX_CALL_BYTES};
use crate::ToolContext;
use crate::tool::ToolError;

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
pub(super) struct Ran {
    pub exit: Exit,
    pub stdout: String,
    pub stdout_bytes: usize,
    pub stderr: String,
    pub calls: usize,
}

impl Script<'_> {
    pub async fn run(&self, cx: &ToolContext) -> Result<Ran, ToolError> {
        let isolated = self.strict.then_some("-I");
        let argv = [super::PYTHON].into_iter().chain(isolated).chain([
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
        let (masker, exited) = (cx.sandbox.masker(&sandbox), CancellationToken::new());

        let mut stdout =
            Text::new(Lingering::new(process.stdout.take(), exited.clone()), &masker, false);
        let collect = async {
            let (mut kept, mut total) = (HeadAndTail::new(MAX_STDOUT_BYTES), 0);
            while let Some(text) = stdout.next().await {
                total += text.len();
                kept.push(&text);
            }
            (kept.finish().0, total)
        };
        let stderr = Lingering::new(process.stderr.take(), exited.clone());
        let mut server =
            Server { cx, script: self, stdin: process.stdin.take(), exited: &exited, calls: 0 };
        let wait = async {
            let _announce = exited.drop_guard_ref();
            process.wait().await
        };
        let (exit, (stdout, stdout_bytes), stderr) =
            tokio::join!(wait, collect, server.serve(stderr, &masker));
        Ok(Ran { exit: exit?, stdout, stdout_bytes, stderr, calls: server.calls })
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
    async fn serve(&mut self, mut stderr: Lingering, masker: &Masker) -> String {
        // It keeps calls apart from ordinary output, and is no secret: a script may call anyway.
        let marker = format!("\x1e{:032x}", fastrand::u128(..));
        let tools: Vec<_> = CALLABLE.iter().filter(|name| self.cx.host.offers(name)).collect();
        let job = json!({
            "code": self.script.code, "strict": self.script.strict, "tools": tools,
            "marker": marker, "module": include_str!("hermes_tools.py"),
        });
        let exited = self.exited;
        exited.run_until_cancelled(self.send(job)).await;

        let (mut frames, mut masked) = (Frames::new(&marker), masker.stream());
        let mut kept = HeadAndTail::new(MAX_STDERR_BYTES);
        while let Some(bytes) = stderr.next().await {
            frames.push(bytes);
            while let Some(item) = frames.next() {
                match item {
                    Item::Text(bytes) => kept.push(&masked.push(bytes)),
                    // A call does not outlive its script.
                    call => drop(exited.run_until_cancelled(self.answer(call)).await),
                }
            }
        }
        kept.push(&(masked.push(frames.rest()) + &masked.finish()));
        kept.finish().0
    }

    async fn answer(&mut self, item: Item) {
        let call = match item {
            Item::Call(bytes) => serde_json::from_slice::<Call>(&bytes)
                .map_err(|error| format!("bad arguments: {error}")),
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
