//! A conversation, independent of any provider. The serde form is what sessions store.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    System {
        content: Vec<Part>,
    },
    User {
        content: Vec<Part>,
    },
    Assistant {
        #[serde(default)]
        text: String,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        reasoning: String,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        opaque: Option<Opaque>,
    },
    Tool {
        call_id: String,
        name: String,
        content: String,
        /// Image URLs, usually `data:` ones.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        images: Vec<String>,
    },
}

impl Message {
    pub fn system(text: impl Into<String>) -> Self {
        Self::System { content: vec![Part::Text(text.into())] }
    }

    pub fn user(text: impl Into<String>) -> Self {
        Self::User { content: vec![Part::Text(text.into())] }
    }

    pub fn assistant(text: impl Into<String>) -> Self {
        Self::calling(text, Vec::new())
    }

    /// An assistant message that calls tools.
    pub fn calling(text: impl Into<String>, tool_calls: Vec<ToolCall>) -> Self {
        Self::Assistant { text: text.into(), reasoning: String::new(), tool_calls, opaque: None }
    }

    /// The result of `call`.
    pub fn result(call: &ToolCall, content: impl Into<String>) -> Self {
        Self::Tool {
            call_id: call.id.clone(),
            name: call.name.clone(),
            content: content.into(),
            images: Vec::new(),
        }
    }

    pub fn role(&self) -> &'static str {
        match self {
            Self::System { .. } => "system",
            Self::User { .. } => "user",
            Self::Assistant { .. } => "assistant",
            Self::Tool { .. } => "tool",
        }
    }

    /// What a person would read: no images, reasoning or calls.
    pub fn text(&self) -> String {
        match self {
            Self::System { content } | Self::User { content } => Part::join(content),
            Self::Assistant { text, .. } | Self::Tool { content: text, .. } => text.clone(),
        }
    }

    pub fn reasoning(&self) -> &str {
        match self {
            Self::Assistant { reasoning, .. } => reasoning,
            _ => "",
        }
    }

    pub fn tool_calls(&self) -> &[ToolCall] {
        match self {
            Self::Assistant { tool_calls, .. } => tool_calls,
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Text(String),
    Image {
        url: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        detail: Option<String>,
    },
}

impl Part {
    /// The text parts, joined by newlines.
    pub fn join(parts: &[Part]) -> String {
        let texts = parts.iter().filter_map(|part| match part {
            Part::Text(text) => Some(text.as_str()),
            Part::Image { .. } => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }
}

/// Signatures and encrypted reasoning. They are sent back only to the provider that made them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Opaque {
    pub origin: String,
    /// Values that belong at a position among the message's text and calls.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<(usize, Value)>,
    /// Values that belong on the message itself.
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub fields: Map<String, Value>,
    /// The reasoning came as `reasoning_content`, and goes back that way.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reasoning_content: bool,
    /// The reasoning came as `reasoning`, and goes back that way.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub reasoning: bool,
    /// The provider refused the earlier messages' signatures, so this one was made without them.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub drops_earlier: bool,
}

impl Opaque {
    pub fn is_empty(&self) -> bool {
        let has_flag = self.reasoning_content || self.reasoning || self.drops_earlier;
        self.items.is_empty() && self.fields.is_empty() && !has_flag
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, so not always JSON: see [`ToolCall::parse_arguments`].
    pub arguments: String,
}

/// Why a call must not be run. The text is written for the model.
#[derive(Debug, thiserror::Error)]
pub enum ArgumentsError {
    #[error("the arguments were cut off before their end; call the tool again with less input")]
    CutOff,
    #[error("the arguments are not valid JSON ({0}); call the tool again with one JSON object")]
    Malformed(serde_json::Error),
    #[error("the arguments are not a JSON object; call the tool again with one")]
    NotAnObject,
    #[error("the arguments are nested more than {MAX_NESTING} deep; send simpler ones")]
    TooDeep,
}

/// Arguments are put inside events and requests, and JSON readers give up at a depth of 128.
const MAX_NESTING: usize = 64;

fn nesting(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(nesting).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(nesting).max().unwrap_or(0),
        _ => 0,
    }
}

impl ToolCall {
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: &Value) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.to_string() }
    }

    /// The arguments as a JSON object. No arguments at all are `{}`.
    pub fn parse_arguments(&self) -> Result<Value, ArgumentsError> {
        if matches!(self.arguments.trim(), "" | "null") {
            return Ok(Value::Object(Map::new()));
        }
        match serde_json::from_str(&self.arguments) {
            Ok(value) if nesting(&value) > MAX_NESTING => Err(ArgumentsError::TooDeep),
            Ok(object @ Value::Object(_)) => Ok(object),
            Ok(_) => Err(ArgumentsError::NotAnObject),
            Err(error) if error.is_eof() => Err(ArgumentsError::CutOff),
            Err(error) => Err(ArgumentsError::Malformed(error)),
        }
    }
}

/// A tool as the model sees it. `parameters` is a JSON Schema.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// Shared, since every live run holds a copy of every spec.
    pub parameters: Arc<Value>,
}

impl ToolSpec {
    pub fn new(name: impl Into<String>, description: impl Into<String>, parameters: Value) -> Self {
        Self { name: name.into(), description: description.into(), parameters: parameters.into() }
    }

    /// Whether the schema could not be read back once it is stored or sent inside other JSON.
    pub fn is_too_deep(&self) -> bool {
        nesting(&self.parameters) > MAX_NESTING
    }
}
