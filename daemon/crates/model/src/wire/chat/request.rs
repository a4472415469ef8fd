use hermes_core::ToolSpec;
use serde::Serialize;
use serde_json::{Value, json};

use crate::effort::Effort;
use crate::route::{Dialect, Target};
use crate::wire::history::{Assistant, Content, GO_ON, History, Turn};
use crate::wire::{Tuning, cache_control, object};

/// Google's documented stand-in, for calls that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";

pub(in crate::wire) fn body(target: &Target, tuning: &Tuning, history: &History<'_>) -> Value {
    let mut body = json!({"model": target.model, "stream": true});
    if tuning.stream_options {
        body["stream_options"] = json!({"include_usage": true});
    }
    if let Some(cap) = tuning.max_tokens {
        body[if tuning.newer_cap_name { "max_completion_tokens" } else { "max_tokens" }] =
            cap.into();
    }
    match (target.dialect, tuning.effort) {
        (_, None) => {}
        (Dialect::OpenRouter, Some(effort)) => {
            body["reasoning"] = json!({"effort": effort.as_str()})
        }
        (Dialect::Thinking, Some(Effort::Off)) => body["thinking"] = json!({"type": "disabled"}),
        (_, Some(effort)) => body["reasoning_effort"] = effort.as_str().into(),
    }
    if let Some(tier) = &target.service_tier {
        body["service_tier"] = tier.as_str().into();
    }
    body["messages"] = messages(target, tuning, history).into();
    body
}

/// Writes the tools straight from their specs. They are most of a short request, and copying them
/// into `body` first would be most of its cost.
pub(in crate::wire) fn with_tools(body: &Value, tools: &[ToolSpec]) -> String {
    #[derive(Serialize)]
    #[serde(tag = "type", rename = "function")]
    struct Tool<'a> {
        function: &'a ToolSpec,
    }
    #[derive(Serialize)]
    struct Whole<'a> {
        #[serde(flatten)]
        body: &'a Value,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tools: Vec<Tool<'a>>,
    }
    // `extra_body` may have brought its own.
    let tools = if body.get("tools").is_some() { &[] } else { tools };
    let whole = Whole { body, tools: tools.iter().map(|function| Tool { function }).collect() };
    serde_json::to_string(&whole).unwrap_or_else(|_| body.to_string())
}

fn messages(target: &Target, tuning: &Tuning, history: &History<'_>) -> Vec<Value> {
    let mut messages = Vec::new();
    if !history.system.is_empty() {
        messages.push(json!({"role": "system", "content": history.system}));
    }
    for turn in &history.turns {
        match turn {
            Turn::User(content) => messages.push(user(content.iter())),
            Turn::Assistant(turn) => {
                messages.push(assistant(target, tuning, turn));
                messages.extend(turn.calls.iter().map(
                    |call| json!({"role": "tool", "tool_call_id": call.id, "content": call.result}),
                ));
                // A tool message holds only text.
                let mut attachments =
                    turn.calls.iter().flat_map(|call| &call.attachments).peekable();
                if attachments.peek().is_some() {
                    let label = Content::Text("Images from the tool results above:");
                    messages.push(user([&label].into_iter().chain(attachments)));
                }
            }
        }
    }
    if tuning.alternate_roles {
        messages = alternating(messages);
    }
    // Other models behind OpenRouter cache without being asked.
    if target.dialect == Dialect::OpenRouter && target.model.contains("claude") {
        for position in [0, messages.len() - 1] {
            mark_for_cache(&mut messages[position]["content"], target);
        }
    }
    messages
}

/// Gives the other side a word wherever a stop, a failure or a summary left it without one.
fn alternating(messages: Vec<Value>) -> Vec<Value> {
    let mut result: Vec<Value> = Vec::with_capacity(messages.len());
    for message in messages {
        let previous = result.last().and_then(|last| last["role"].as_str());
        let filler = match (previous, message["role"].as_str()) {
            (Some("user" | "tool"), Some("user")) => Some(("assistant", "(no reply)")),
            (None | Some("system" | "assistant"), Some("assistant")) => Some(("user", GO_ON)),
            _ => None,
        };
        result.extend(filler.map(|(role, text)| json!({"role": role, "content": text})));
        result.push(message);
    }
    result
}

fn user<'a>(content: impl Iterator<Item = &'a Content<'a>> + Clone) -> Value {
    let texts = content.clone().map(|part| match part {
        Content::Text(text) => Some(*text),
        Content::Image { .. } => None,
    });
    // Servers of text-only models often refuse a list of parts.
    let content = match texts.collect::<Option<Vec<_>>>() {
        Some(texts) => texts.join("\n").into(),
        None => content.map(part).collect(),
    };
    object([("role", "user".into()), ("content", content)])
}

fn part(content: &Content<'_>) -> Value {
    match content {
        Content::Text(text) => json!({"type": "text", "text": text}),
        Content::Image { url, detail } => {
            let mut part = json!({"type": "image_url", "image_url": {"url": url}});
            if let Some(detail) = *detail {
                part["image_url"]["detail"] = detail.into();
            }
            part
        }
    }
}

fn assistant(target: &Target, tuning: &Tuning, turn: &Assistant<'_>) -> Value {
    let content = (!turn.text.is_empty()).then_some(turn.text);
    let mut message = json!({"role": "assistant", "content": content});
    let came_that_way = turn.opaque.is_some_and(|opaque| opaque.reasoning_content);
    if tuning.always_reasoning_content || (came_that_way && !turn.calls.is_empty()) {
        message["reasoning_content"] = turn.reasoning.into();
    }
    for (name, value) in turn.opaque.iter().flat_map(|opaque| &opaque.fields) {
        message[name] = value.clone();
    }
    let calls = turn.calls.iter().enumerate().map(|(position, call)| {
        let function = json!({"name": call.name, "arguments": call.arguments});
        let id = call.id.as_str().into();
        let mut call = object([("id", id), ("type", "function".into()), ("function", function)]);
        let mut extras = turn.opaque.iter().flat_map(|opaque| &opaque.items);
        if let Some((_, extra)) = extras.find(|(at, _)| *at == position) {
            call["extra_content"] = extra.clone();
        } else if target.dialect == Dialect::Gemini && position == 0 {
            call["extra_content"] = json!({"google": {"thought_signature": UNSIGNED}});
        }
        call
    });
    if !turn.calls.is_empty() {
        message["tool_calls"] = calls.collect();
    }
    message
}

fn mark_for_cache(content: &mut Value, target: &Target) {
    if content.is_string() {
        *content = vec![object([("type", "text".into()), ("text", content.take())])].into();
    }
    if let Some(part) = content.as_array_mut().and_then(|parts| parts.last_mut()) {
        part["cache_control"] = cache_control(target);
    }
}
