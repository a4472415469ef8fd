//! What a hook's standard output asks for. Each directive has Python Hermes's spelling and Claude
//! Code's.

use hermes_core::HookEvent;
use hermes_secret::Masker;
use hermes_tools::text::head_and_tail;
use serde::Deserialize;
use serde_json::{Map, Value};

const MAX_REASON_BYTES: usize = 2 << 10;
const MAX_CONTEXT_BYTES: usize = 32 << 10;

#[derive(Clone, Debug, PartialEq)]
pub enum Directive {
    Block {
        reason: String,
    },
    /// Ask a person.
    Approve {
        reason: String,
    },
    /// These arguments replace those of the same names.
    Modify {
        arguments: Map<String, Value>,
    },
    /// Text to add to the user's message.
    Context {
        text: String,
    },
    /// Keep the agent working.
    Continue {
        message: String,
    },
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum Unclear {
    #[error("printed something other than one JSON answer")]
    NotAnAnswer,
    #[error("asked for an action that this event does not have")]
    UnknownAction,
    #[error("asked to modify the call, and gave no object as `args`")]
    NoArguments,
}

#[derive(Deserialize)]
struct Answer {
    action: Option<String>,
    decision: Option<String>,
    message: Option<String>,
    reason: Option<String>,
    args: Option<Map<String, Value>>,
    tool_input: Option<Map<String, Value>>,
    context: Option<String>,
}

fn shortened(text: &str, max_bytes: usize) -> String {
    head_and_tail(text.trim(), max_bytes).into_owned()
}

impl Directive {
    pub(super) fn block(reason: &str) -> Self {
        let reason = if reason.trim().is_empty() { "it gave no reason" } else { reason };
        Self::Block { reason: shortened(reason, MAX_REASON_BYTES) }
    }
}

/// The output of a hook whose event takes no directive is not read.
pub(super) fn parse(
    event: HookEvent,
    stdout: &str,
    masker: &Masker,
) -> Result<Option<Directive>, Unclear> {
    use HookEvent::{PreLlmCall, PreToolCall, PreVerify};
    let stdout = stdout.trim_start_matches('\u{feff}').trim();
    if stdout.is_empty() || !matches!(event, PreToolCall | PreLlmCall | PreVerify) {
        return Ok(None);
    }
    let mut value = Value::Object(serde_json::from_str(stdout).map_err(|_| Unclear::NotAnAnswer)?);
    hermes_secret::mask_json(&mut value, masker);
    let answer = Answer::deserialize(value).map_err(|_| Unclear::NotAnAnswer)?;
    let said = answer.message.or(answer.reason).unwrap_or_default();
    let (action, decision) = (answer.action.as_deref(), answer.decision.as_deref());
    let asks = |word| action == Some(word) || decision == Some(word);
    Ok(match event {
        PreLlmCall => {
            let text = shortened(&answer.context.unwrap_or_default(), MAX_CONTEXT_BYTES);
            (!text.is_empty()).then_some(Directive::Context { text })
        }
        PreVerify if asks("continue") || asks("block") => {
            let message = shortened(&said, MAX_CONTEXT_BYTES);
            (!message.is_empty()).then_some(Directive::Continue { message })
        }
        PreToolCall if asks("block") => Some(Directive::block(&said)),
        PreToolCall if action == Some("approve") => {
            Some(Directive::Approve { reason: shortened(&said, MAX_REASON_BYTES) })
        }
        PreToolCall if asks("modify") => {
            let arguments = answer.args.or(answer.tool_input).ok_or(Unclear::NoArguments)?;
            Some(Directive::Modify { arguments })
        }
        // In Claude Code's spelling, `approve` lets the call through.
        _ if matches!(
            (action, decision),
            (None | Some("allow"), None | Some("allow" | "approve"))
        ) =>
        {
            None
        }
        _ => return Err(Unclear::UnknownAction),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_spellings_are_read_and_a_slip_is_no_permission() {
        let block = |reason: &str| Ok(Some(Directive::block(reason)));
        for (stdout, expected) in [
            ("", Ok(None)),
            ("\u{feff}{}\r\n", Ok(None)),
            (r#"{"action": "allow"}"#, Ok(None)),
            (r#"{"decision": "approve"}"#, Ok(None)),
            (r#"{"decision": "block", "reason": "no"}"#, block("no")),
            (r#"{"action": "allow", "decision": "block"}"#, block("")),
            (r#"{"action": "approve"}"#, Ok(Some(Directive::Approve { reason: String::new() }))),
            (r#"{"action": "blok"}"#, Err(Unclear::UnknownAction)),
            (r#"{"action": "modify"}"#, Err(Unclear::NoArguments)),
            (r#"["block"]"#, Err(Unclear::NotAnAnswer)),
            ("checking...\n{}", Err(Unclear::NotAnAnswer)),
        ] {
            assert_eq!(
                parse(HookEvent::PreToolCall, stdout, &Masker::default()),
                expected,
                "{stdout}"
            );
        }
    }
}
