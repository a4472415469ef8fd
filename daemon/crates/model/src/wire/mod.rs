//! The three protocols: how a request is written and how its reply is read. No I/O happens here.

mod chat;
mod draft;
mod history;
mod messages;
mod reader;
mod responses;
mod sse;
mod think;

pub(crate) use draft::{Draft, Fault};
use history::History;
pub(crate) use reader::Reader;
use serde_json::{Value, json};

use crate::call::Request;
use crate::effort::Effort;
use crate::route::{Dialect, Protocol, Target};

/// The parts of a request that change when a provider refuses it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tuning {
    pub max_tokens: Option<u64>,
    /// Call the cap `max_completion_tokens`.
    pub newer_cap_name: bool,
    pub effort: Option<Effort>,
    pub stream_options: bool,
    pub images: bool,
    pub opaque: bool,
    /// Send `reasoning_content` with every assistant message, even an empty one.
    pub always_reasoning_content: bool,
    /// Never send two messages of one side in a row, nor a user's right after a tool result.
    pub alternate_roles: bool,
    /// Every call id is nine letters and digits.
    pub short_ids: bool,
    /// The last reply was empty, so ask again in words.
    pub nudge: bool,
}

impl Tuning {
    pub fn new(target: &Target) -> Self {
        let required = target.protocol == Protocol::Messages;
        let default_cap = required.then_some(messages::DEFAULT_MAX_TOKENS);
        Self {
            max_tokens: target.max_tokens.or(default_cap),
            newer_cap_name: target.dialect == Dialect::OpenAi,
            effort: target.effort,
            stream_options: target.protocol == Protocol::Chat,
            images: target.vision,
            opaque: true,
            always_reasoning_content: target.dialect == Dialect::Thinking,
            alternate_roles: false,
            short_ids: false,
            nudge: false,
        }
    }
}

/// The JSON body of a streaming request.
pub(crate) fn body(target: &Target, request: &Request<'_>, tuning: &Tuning) -> String {
    let history = History::new(target, request, tuning);
    let mut body = match target.protocol {
        Protocol::Chat => chat::body(target, tuning, &history),
        Protocol::Messages => messages::body(target, request, tuning, &history),
        Protocol::Responses => responses::body(target, request, tuning, &history),
    };
    for (name, value) in &target.extra_body {
        body[name] = value.clone();
    }
    match target.protocol {
        Protocol::Chat => chat::with_tools(&body, request.tools),
        _ => body.to_string(),
    }
}

/// An object from values that are moved into it; `json!` would copy each of them.
fn object<const N: usize>(fields: [(&str, Value); N]) -> Value {
    fields.into_iter().collect()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Call arguments, which some servers send as JSON where the protocol has a string.
fn arguments(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A prompt-cache breakpoint in Anthropic's form.
fn cache_control(target: &Target) -> Value {
    match target.cache_for_an_hour {
        true => json!({"type": "ephemeral", "ttl": "1h"}),
        false => json!({"type": "ephemeral"}),
    }
}
