//! A request's history in one form for all protocols, and the rules that providers enforce on it.

use std::collections::HashSet;

use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Protocol {
    Chat,
    Messages,
    Responses,
}

impl Protocol {
    pub(super) fn of_path(path: &str) -> Option<Self> {
        [
            ("/chat/completions", Self::Chat),
            ("/messages", Self::Messages),
            ("/responses", Self::Responses),
        ]
        .into_iter()
        .find_map(|(end, protocol)| path.ends_with(end).then_some(protocol))
    }
}

#[derive(Debug)]
pub(super) enum Entry {
    Said { role: String, text: String },
    Call { id: String, has_object_arguments: bool },
    Result { id: String, text: String },
}

pub(super) fn read(protocol: Protocol, body: &Value) -> Vec<Entry> {
    let mut entries = Vec::new();
    for system in [&body["system"], &body["instructions"]] {
        if !system.is_null() {
            entries.push(said("system", system));
        }
    }
    let field = if protocol == Protocol::Responses { "input" } else { "messages" };
    for item in list(&body[field]) {
        match protocol {
            Protocol::Chat => read_chat(item, &mut entries),
            Protocol::Messages => read_messages(item, &mut entries),
            Protocol::Responses => read_responses(item, &mut entries),
        }
    }
    entries
}

fn read_chat(message: &Value, entries: &mut Vec<Entry>) {
    let role = string(&message["role"]);
    if role == "tool" {
        return entries.push(result(&message["tool_call_id"], &message["content"]));
    }
    entries.push(said(&role, &message["content"]));
    let calls = list(&message["tool_calls"]).iter();
    entries.extend(calls.map(|each| call(&each["id"], &each["function"]["arguments"])));
}

fn read_messages(message: &Value, entries: &mut Vec<Entry>) {
    let role = string(&message["role"]);
    if message["content"].is_string() {
        entries.push(said(&role, &message["content"]));
    }
    for block in list(&message["content"]) {
        match block["type"].as_str() {
            Some("text" | "image") => entries.push(said(&role, &block["text"])),
            Some("tool_use") => entries.push(Entry::Call {
                id: string(&block["id"]),
                has_object_arguments: block["input"].is_object(),
            }),
            Some("tool_result") => entries.push(result(&block["tool_use_id"], &block["content"])),
            _ => {}
        }
    }
}

fn read_responses(item: &Value, entries: &mut Vec<Entry>) {
    match item["type"].as_str() {
        Some("function_call") => entries.push(call(&item["call_id"], &item["arguments"])),
        Some("function_call_output") => entries.push(result(&item["call_id"], &item["output"])),
        Some("message") | None => entries.push(said(&string(&item["role"]), &item["content"])),
        Some(_) => {}
    }
}

/// The first rule that `entries` break.
pub(super) fn check(entries: &[Entry]) -> Result<(), String> {
    let mut seen = HashSet::new();
    let mut unanswered: Vec<&str> = Vec::new();
    for entry in entries {
        match entry {
            Entry::Call { id, .. } if id.is_empty() => return Err("a call has no id".into()),
            Entry::Call { id, has_object_arguments: false } => {
                return Err(format!("the arguments of call {id} are not a JSON object"));
            }
            Entry::Call { id, .. } if !seen.insert(id) => {
                return Err(format!("call id {id} is repeated"));
            }
            Entry::Call { id, .. } => unanswered.push(id),
            Entry::Result { id, .. } => match unanswered.iter().position(|open| open == id) {
                Some(at) => drop(unanswered.remove(at)),
                None => return Err(format!("result {id} answers no open call")),
            },
            Entry::Said { .. } if unanswered.is_empty() => {}
            Entry::Said { .. } => break,
        }
    }
    match unanswered.first() {
        Some(id) => Err(format!("call {id} is unanswered")),
        None if entries.is_empty() => Err("there are no messages".into()),
        None => Ok(()),
    }
}

fn said(role: &str, content: &Value) -> Entry {
    Entry::Said { role: role.into(), text: text(content) }
}

fn call(id: &Value, arguments: &Value) -> Entry {
    let parsed = serde_json::from_str::<Value>(arguments.as_str().unwrap_or_default());
    Entry::Call { id: string(id), has_object_arguments: parsed.is_ok_and(|v| v.is_object()) }
}

fn result(id: &Value, content: &Value) -> Entry {
    Entry::Result { id: string(id), text: text(content) }
}

fn text(content: &Value) -> String {
    match content {
        Value::Array(parts) => {
            parts.iter().filter_map(|part| part["text"].as_str()).collect::<Vec<_>>().join("\n")
        }
        other => string(other),
    }
}

fn string(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn malformed_histories_are_named() {
        let user = json!({"role": "user", "content": "hi"});
        let call = |arguments| json!({"role": "assistant", "tool_calls": [{"id": "a", "function": {"arguments": arguments}}]});
        let result = json!({"role": "tool", "tool_call_id": "a", "content": "ok"});
        let verdict = |messages| check(&read(Protocol::Chat, &json!({"messages": messages})));
        assert_eq!(verdict(json!([user, call("{}"), result])), Ok(()));
        for (messages, fault) in [
            (json!([user, call("{}")]), "unanswered"),
            (json!([user, call("{}"), user, result]), "unanswered"),
            (json!([user, call("{}"), result, call("{}"), result]), "repeated"),
            (json!([user, result]), "no open call"),
            (json!([user, call(""), result]), "not a JSON object"),
        ] {
            assert!(verdict(messages).unwrap_err().contains(fault), "{fault}");
        }
    }
}
