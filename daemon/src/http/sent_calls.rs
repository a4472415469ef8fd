//! The tool calls and results in a client's messages.

use std::collections::{HashMap, HashSet};

use hermes_model::{Message, Part, ToolCall};
use serde::Deserialize;
use utoipa::ToSchema;

use super::decode::Deferred;
use super::error::{ApiError, Result};

/// One of an assistant message's `tool_calls`.
#[derive(Deserialize, ToSchema)]
pub(super) struct SentCall {
    id: String,
    function: SentFunction,
}

#[derive(Deserialize, ToSchema)]
struct SentFunction {
    name: String,
    /// JSON text.
    arguments: Option<String>,
}

/// A field that is needed only in some kinds of message.
pub(super) type Text = Option<Deferred<String>>;

pub(super) fn required(text: Text, parent: &str, name: &str) -> Result<String> {
    let text = text.and_then(|Deferred(text)| text.ok()).filter(|text| !text.trim().is_empty());
    text.ok_or_else(|| ApiError::invalid(format!("{parent}.{name}"), "is required, as a string"))
}

pub(super) fn calls(sent: Option<Deferred<Vec<SentCall>>>, parent: &str) -> Result<Vec<ToolCall>> {
    let sent = sent.map_or(Ok(Vec::new()), |Deferred(sent)| sent).map_err(|_| {
        let problem = "must be an array of calls, each with `id`, and a `function` that has `name` \
                       and `arguments` as strings";
        ApiError::invalid(format!("{parent}.tool_calls"), problem)
    })?;
    let call = |SentCall { id, function: SentFunction { name, arguments } }| ToolCall {
        id,
        name,
        arguments: arguments.unwrap_or_default(),
    };
    Ok(sent.into_iter().map(call).collect())
}

/// It is named by [`pair`].
pub(super) fn result(call_id: String, parts: Vec<Part>) -> Message {
    let content = Part::join(&parts);
    let images = parts.into_iter().filter_map(|part| match part {
        Part::Image { url, .. } => Some(url),
        Part::Text(_) => None,
    });
    Message::Tool { call_id, name: String::new(), content, images: images.collect() }
}

/// Joins the items that Responses makes of one reply, and names each result after its call.
pub(super) fn pair(sent: Vec<Message>) -> Vec<Message> {
    let mut messages: Vec<Message> = Vec::with_capacity(sent.len());
    let mut names = HashMap::new();
    for mut message in sent {
        names.extend(message.tool_calls().iter().map(|call| (call.id.clone(), call.name.clone())));
        match (messages.last_mut(), &mut message) {
            (
                Some(Message::Assistant { text, tool_calls, .. }),
                Message::Assistant { text: more_text, tool_calls: more_calls, .. },
            ) if !tool_calls.is_empty() || !more_calls.is_empty() => {
                text.push_str(more_text);
                tool_calls.append(more_calls);
                continue;
            }
            (_, Message::Tool { call_id, name, .. }) => {
                *name = names.get(call_id).cloned().unwrap_or_default();
            }
            _ => {}
        }
        messages.push(message);
    }
    messages
}

/// The last reply's calls must each have one result, since the turn goes on from there.
pub(super) fn check_last(history: &[Message], field: &str) -> Result<()> {
    let mut results = Vec::new();
    let reply = history.iter().rev().find(|message| {
        let Message::Tool { call_id, .. } = message else { return true };
        results.push(call_id.as_str());
        false
    });
    let calls = reply.map(Message::tool_calls).unwrap_or_default();
    let asked: HashSet<_> = calls.iter().map(|call| call.id.as_str()).collect();
    if calls.is_empty() || (results.len() == calls.len() && asked == results.into_iter().collect())
    {
        return Ok(());
    }
    let problem = "must have one result for each call of the last assistant message, and no others";
    Err(ApiError::invalid(field, problem).code("tool_results_mismatch"))
}
