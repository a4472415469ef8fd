//! `--format stream-json`: one `system` line, any number of events, and one `result`.

use std::io::ErrorKind;
use std::time::Instant;

use hermes_proto::v1::RunOutcome;
use hermes_proto::v1::run_event::Kind;
use serde_json::{Value, json};

use crate::exit::Exit;
use crate::output;

const MAX_TOOL_OUTPUT_CHARACTERS: usize = 5000;

pub struct StreamJson {
    started: Instant,
    begun: bool,
    has_text: bool,
    /// Tools ran since the last text, so the next text is a new paragraph.
    after_tools: bool,
    stdout_failed: bool,
}

impl StreamJson {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            begun: false,
            has_text: false,
            after_tools: false,
            stdout_failed: false,
        }
    }

    pub fn begin(&mut self, model: &str, session_id: &str) {
        self.begun = true;
        self.write(
            json!({"type": "system", "subtype": "init", "model": model, "session_id": session_id}),
        );
    }

    pub fn event(&mut self, kind: Kind) {
        match kind {
            Kind::Text(piece) if !piece.text.is_empty() => {
                let gap = if self.has_text && self.after_tools { "\n\n" } else { "" };
                (self.has_text, self.after_tools) = (true, false);
                self.write(json!({"type": "text", "text": gap.to_owned() + &piece.text}));
            }
            Kind::ToolStarted(call) => {
                self.after_tools = true;
                let mut line =
                    json!({"type": "tool_use", "name": call.name, "tool_call_id": call.call_id});
                if let Ok(input @ Value::Object(_)) = serde_json::from_str(&call.arguments) {
                    line["input"] = input;
                }
                self.write(line);
            }
            Kind::ToolFinished(result) => self.write(json!({
                "type": "tool_result",
                "name": result.name,
                "tool_call_id": result.call_id,
                "output": shorten(result.output),
                "duration_ms": (result.duration * 1000.0) as u64,
                "is_error": result.is_error,
            })),
            _ => {}
        }
    }

    pub fn result(
        mut self,
        session_id: Option<&str>,
        exit: Exit,
        outcome: &RunOutcome,
        error: Option<&str>,
    ) {
        let session_id = session_id.unwrap_or_default();
        if !self.begun {
            self.begin("", session_id);
        }
        let mut line = json!({
            "type": "result",
            "session_id": session_id,
            "exit_code": exit.0,
            "text": outcome.text,
            "tokens": outcome.usage.unwrap_or_default(),
            "duration_ms": self.started.elapsed().as_millis() as u64,
        });
        if let Some(error) = error {
            line["error"] = error.into();
        }
        if let Some(reason) = &outcome.turn_exit_reason {
            line["turn_exit_reason"] = reason.as_str().into();
        }
        if let Some(Ok(answer)) = outcome.output_json.as_deref().map(serde_json::from_str) {
            line["output_json"] = answer;
        }
        if let Some(receipt) = &outcome.receipt {
            line["receipt"] = json!(receipt);
        }
        self.write(line);
    }

    /// A reader that leaves early, such as `head -1`, does not end the turn.
    fn write(&mut self, mut line: Value) {
        if self.stdout_failed {
            return;
        }
        line["timestamp"] = jiff::Timestamp::now().as_millisecond().into();
        if let Err(cause) = output::try_bytes(output::json_line(&line).as_bytes()) {
            self.stdout_failed = true;
            if cause.kind() != ErrorKind::BrokenPipe {
                output::warning(format_args!("cannot write to stdout: {cause}"));
            }
        }
    }
}

fn shorten(mut output: String) -> String {
    if let Some((end, _)) = output.char_indices().nth(MAX_TOOL_OUTPUT_CHARACTERS) {
        output.replace_range(end.., "...");
    }
    output
}
