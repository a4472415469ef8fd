//! Runs a model's tool calls, and makes their results safe to show and to store.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use hermes_model::{Message, ToolCall};
use hermes_secret::Masker;
use hermes_tools::text::one_line;
use hermes_tools::{ToolError, ToolOutput, arguments};
use serde_json::{Value, json};

use crate::result_size::Room;
use crate::{AgentEvent, TurnContext, approval};

const MAX_PARALLEL_CALLS: usize = 8;
const PREVIEW_CHARS: usize = 120;

/// How long a stopped tool may take to return what it has.
const STOP_GRACE: Duration = Duration::from_secs(3);

pub(crate) struct Answered<'a> {
    pub call: &'a ToolCall,
    pub result: Message,
    pub is_error: bool,
    pub read_only: bool,
}

/// How many of the leading `calls` can run together: the parallel ones, or else the first alone.
pub(crate) fn batch_size(cx: &TurnContext, calls: &[ToolCall]) -> usize {
    calls.iter().take(MAX_PARALLEL_CALLS).take_while(|call| is_parallel(cx, call)).count().max(1)
}

fn is_parallel(cx: &TurnContext, call: &ToolCall) -> bool {
    cx.tools
        .get(&call.name)
        .is_some_and(|tool| call.parse_arguments().is_ok_and(|args| tool.parallel(&args)))
}

/// Gives every call a result, also when the run is stopped.
pub(crate) async fn answer_all<'a>(
    cx: &TurnContext,
    calls: &'a [ToolCall],
    room: &Room,
) -> Vec<Answered<'a>> {
    join_all(calls.iter().map(|call| answer(cx, call, room))).await
}

async fn answer<'a>(cx: &TurnContext, call: &'a ToolCall, room: &Room) -> Answered<'a> {
    let (call_id, name) = (call.id.clone(), call.name.clone());
    let read_only = is_parallel(cx, call);
    if cx.scope.cancel.is_cancelled() {
        let output = ToolOutput::from(ToolError::new("not run: the run was stopped"));
        return Answered {
            call,
            result: Message::result(call, output.value.to_string()),
            is_error: true,
            read_only,
        };
    }
    let args = call.parse_arguments();
    let mut shown = args.as_ref().map_or_else(|_| json!({}), Value::clone);
    mask(&mut shown, cx.snapshot().masker());
    let preview = cx.tools.get(&name).map(|tool| one_line(&tool.preview(&shown), PREVIEW_CHARS));
    cx.host.emit(AgentEvent::ToolStarted {
        call_id: call_id.clone(),
        name: name.clone(),
        arguments: shown,
        preview: preview.unwrap_or_default(),
    });

    let started = Instant::now();
    let ToolOutput { value, is_error, images } = match args {
        Ok(args) => invoke(cx, &name, args).await,
        Err(error) => ToolError::from(error).into(),
    };
    let content = room.fit(&value);
    let duration = started.elapsed().as_secs_f64();
    tracing::info!(tool = ?one_line(&name, 64), is_error, "tool call took {duration:.3} s");
    cx.host.emit(AgentEvent::ToolFinished {
        call_id: call_id.clone(),
        name: name.clone(),
        output: content.clone(),
        is_error,
        duration,
    });
    Answered { call, result: Message::Tool { call_id, name, content, images }, is_error, read_only }
}

/// Calls one offered tool, once what it proposes is approved. The result is masked.
pub(crate) async fn invoke(cx: &TurnContext, name: &str, args: Value) -> ToolOutput {
    let call = async {
        let tool = cx.tools.get(name).ok_or_else(|| {
            let offered = cx.tools.names().collect::<Vec<_>>().join(", ");
            ToolError::new(format!("there is no tool named {name:?}. The tools are: {offered}"))
        })?;
        let (args, tool_cx) = (arguments::prepare(args, &tool.spec().parameters)?, cx.for_tools());
        let proposal = match tool.propose(&args, &tool_cx) {
            Ok(proposal) => proposal,
            Err(output) => return Ok(output),
        };
        if let Some(proposal) = proposal
            && let Err(refusal) = approval::decide(cx, proposal).await
        {
            return Ok(tool.refused(refusal.to_string()));
        }
        tool.call(args, &tool_cx).await
    };
    let abandoned = async {
        cx.scope.cancel.cancelled().await;
        tokio::time::sleep(STOP_GRACE).await;
    };
    let result = tokio::select! {
        result = call => result,
        () = abandoned => Err(ToolError::new("the run was stopped before this call ended")),
    };
    let mut output = result.unwrap_or_else(ToolOutput::from);
    mask(&mut output.value, cx.snapshot().masker());
    output
}

/// Before it is serialised: escaping would hide a value from an exact match.
fn mask(value: &mut Value, masker: &Masker) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(masked) = masker.mask(text) {
                *text = masked;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| mask(item, masker)),
        Value::Object(fields) => {
            fields.values_mut().for_each(|field| mask(field, masker));
            // A server or a page chooses the names in its structured data too.
            if fields.keys().any(|name| masker.mask(name) != *name) {
                let masked = |(name, field): (String, Value)| (masker.mask(&name).into(), field);
                *fields = std::mem::take(fields).into_iter().map(masked).collect();
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use hermes_secret::MASK;

    use super::*;

    #[test]
    fn a_secret_that_json_would_escape_is_masked_in_values_and_names() {
        let secret = "made\"up\\value";
        let mut value = json!({"rows": [{"text": format!("x {secret} y"), secret: 1}]});
        mask(&mut value, &Masker::new([secret]));
        assert_eq!(value["rows"][0], json!({"text": format!("x {MASK} y"), MASK: 1}));
    }
}
