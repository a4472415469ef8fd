use hermes_core::ToolSpec;
use serde_json::{Value, json};

use crate::call::Request;
use crate::effort::Effort;
use crate::route::Target;
use crate::wire::history::{Assistant, Call, Content, History, Turn};
use crate::wire::{Tuning, cache_control, object};

/// The protocol requires a cap. A model that allows less says so, and the cap is lowered.
pub(in crate::wire) const DEFAULT_MAX_TOKENS: u64 = 32_000;
const MIN_THINKING_BUDGET: u64 = 1_024;

pub(in crate::wire) fn body(
    target: &Target,
    request: &Request<'_>,
    tuning: &Tuning,
    history: &History<'_>,
) -> Value {
    let cap = tuning.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS);
    let mut body = json!({"model": target.model, "stream": true, "max_tokens": cap});
    if let Some(effort) = tuning.effort {
        ask_for_thinking(&mut body, &target.model, effort, cap);
    }
    match target.service_tier.as_deref() {
        None => {}
        Some("auto" | "priority") => body["service_tier"] = "auto".into(),
        Some(_) => body["service_tier"] = "standard_only".into(),
    }
    if !request.tools.is_empty() {
        body["tools"] = request.tools.iter().map(tool).collect();
    }
    if !history.system.trim().is_empty() {
        // The cached prefix starts with the tools, so this breakpoint covers them too.
        let cache = cache_control(target);
        body["system"] = json!([{"type": "text", "text": history.system, "cache_control": cache}]);
    }
    body["messages"] = messages(target, history);
    body
}

fn ask_for_thinking(body: &mut Value, model: &str, effort: Effort, cap: u64) {
    let budget = match effort {
        Effort::Off => return body["thinking"] = json!({"type": "disabled"}),
        Effort::Minimal | Effort::Low => 2_048,
        Effort::Medium => 8_192,
        Effort::High => 16_384,
        Effort::ExtraHigh | Effort::Max => 24_000,
    };
    let budget = (cap - cap / 4).min(budget);
    if thinks_adaptively(model) {
        body["thinking"] = json!({"type": "adaptive", "display": "summarized"});
        body["output_config"] = json!({"effort": effort.max(Effort::Low).as_str()});
    } else if budget >= MIN_THINKING_BUDGET {
        body["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
    }
}

/// Claude 4.6 and later take an effort; earlier ones, and other makers' models, take a budget.
fn thinks_adaptively(model: &str) -> bool {
    let Some((_, name)) = model.split_once("claude") else { return false };
    let mut version = name.split(['-', '.', '@']).filter_map(|word| word.parse::<u8>().ok());
    version.next().is_none_or(|major| (major, version.next().unwrap_or(0)) >= (4, 6))
}

fn tool(spec: &ToolSpec) -> Value {
    json!({"name": spec.name, "description": spec.description, "input_schema": spec.parameters})
}

fn messages(target: &Target, history: &History<'_>) -> Value {
    let mut messages: Vec<(&str, Vec<Value>)> = Vec::new();
    let mut add = |role, blocks: Vec<Value>| match messages.last_mut() {
        _ if blocks.is_empty() => {}
        Some((last, earlier)) if *last == role => earlier.extend(blocks),
        _ => messages.push((role, blocks)),
    };
    for turn in &history.turns {
        match turn {
            Turn::User(content) => add("user", content.iter().map(block).collect()),
            Turn::Assistant(turn) => {
                add("assistant", assistant(turn));
                add("user", turn.calls.iter().map(result).collect());
            }
        }
    }
    // One breakpoint writes the cache for the next call. The one before it reads what the last
    // call wrote, however many blocks have come since.
    let users = messages.iter_mut().rev().filter(|(role, _)| *role == "user");
    for block in users.take(2).filter_map(|(_, blocks)| blocks.last_mut()) {
        block["cache_control"] = cache_control(target);
    }
    let message = |(role, blocks): (&str, Vec<Value>)| {
        object([("role", role.into()), ("content", blocks.into())])
    };
    messages.into_iter().map(message).collect()
}

fn assistant(turn: &Assistant<'_>) -> Vec<Value> {
    let text = (!turn.text.is_empty()).then(|| block(&Content::Text(turn.text)));
    let calls = turn.calls.iter().map(|call| {
        let mut block = json!({"type": "tool_use", "id": call.id, "name": call.name});
        block["input"] = serde_json::from_str(call.arguments).unwrap_or_else(|_| json!({}));
        block
    });
    turn.interleave(text.into_iter().chain(calls).collect())
}

fn result(call: &Call<'_>) -> Value {
    let mut result = json!({"type": "tool_result", "tool_use_id": call.id});
    result["content"] = match call.attachments.as_slice() {
        [] => call.result.into(),
        more => [&Content::Text(call.result)].into_iter().chain(more).map(block).collect(),
    };
    result
}

fn block(content: &Content<'_>) -> Value {
    let url = match content {
        Content::Text(text) => return json!({"type": "text", "text": text}),
        Content::Image { url, .. } => url,
    };
    let source = match url.strip_prefix("data:").and_then(|rest| rest.split_once(";base64,")) {
        Some((kind, data)) => json!({"type": "base64", "media_type": kind, "data": data}),
        None => json!({"type": "url", "url": url}),
    };
    object([("type", "image".into()), ("source", source)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_version_in_a_model_name_decides_how_it_thinks() {
        for model in ["claude-sonnet-4-6", "claude-opus-4.7", "claude-opus-5", "claude-next"] {
            assert!(thinks_adaptively(model), "{model}");
        }
        for model in ["claude-3-7-sonnet", "claude-opus-4-20250514", "claude-haiku-4-5", "kimi-k5"]
        {
            assert!(!thinks_adaptively(model), "{model}");
        }
    }
}
