use hermes_core::ToolSpec;
use serde_json::{Value, json};

use crate::call::Request;
use crate::effort::Effort;
use crate::route::Target;
use crate::wire::history::{Assistant, Call, Content, History, Turn};
use crate::wire::{Tuning, object};

pub(in crate::wire) fn body(
    target: &Target,
    request: &Request<'_>,
    tuning: &Tuning,
    history: &History<'_>,
) -> Value {
    let mut body = json!({"model": target.model, "stream": true, "store": false});
    if tuning.opaque {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(cap) = tuning.max_tokens {
        body["max_output_tokens"] = cap.into();
    }
    if let Some(effort) = tuning.effort {
        body["reasoning"] = json!({"effort": effort.as_str()});
        if effort != Effort::Off {
            body["reasoning"]["summary"] = "auto".into();
        }
    }
    if let Some(tier) = &target.service_tier {
        body["service_tier"] = tier.as_str().into();
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    if !history.system.is_empty() {
        body["instructions"] = history.system.as_ref().into();
    }
    body["input"] = history.turns.iter().flat_map(items).collect();
    body
}

/// Strict mode is the default here, and it makes every optional parameter a required one.
fn tool(spec: &ToolSpec) -> Value {
    let mut tool = json!(spec);
    tool["type"] = "function".into();
    tool["strict"] = false.into();
    tool
}

fn items(turn: &Turn<'_>) -> Vec<Value> {
    match turn {
        Turn::User(content) => vec![message("user", content.iter().map(part).collect())],
        Turn::Assistant(turn) => {
            let mut items = assistant(turn);
            items.extend(turn.calls.iter().map(result));
            items
        }
    }
}

fn message(role: &str, content: Value) -> Value {
    object([("type", "message".into()), ("role", role.into()), ("content", content)])
}

fn assistant(turn: &Assistant<'_>) -> Vec<Value> {
    let text = (!turn.text.is_empty()).then(|| {
        let mut message = message("assistant", json!([{"type": "output_text", "text": turn.text}]));
        for (name, value) in turn.opaque.iter().flat_map(|opaque| &opaque.fields) {
            message[name] = value.clone();
        }
        message
    });
    let calls = turn.calls.iter().map(|Call { id, name, arguments, .. }| {
        json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments})
    });
    turn.interleave(text.into_iter().chain(calls).collect())
}

fn result(call: &Call<'_>) -> Value {
    let mut result = json!({"type": "function_call_output", "call_id": call.id});
    result["output"] = match call.attachments.as_slice() {
        [] => call.result.into(),
        more => [&Content::Text(call.result)].into_iter().chain(more).map(part).collect(),
    };
    result
}

fn part(content: &Content<'_>) -> Value {
    match content {
        Content::Text(text) => json!({"type": "input_text", "text": text}),
        Content::Image { url, detail } => {
            json!({"type": "input_image", "image_url": url, "detail": detail.unwrap_or("auto")})
        }
    }
}
