//! What goes into one model call and what comes out of it.

use std::ops::{Add, AddAssign};

use hermes_secret::Secret;
use serde::{Deserialize, Serialize};

use crate::message::{Message, ToolSpec};

/// What a caller asks for instead of the configured model. The default asks for nothing.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    pub model: Option<String>,
    pub provider: Option<String>,
    pub base_url: Option<String>,
    pub api_key: Option<Secret>,
    /// `none`, `minimal`, `low`, `medium`, `high`, `xhigh`, `max` or `ultra`.
    pub reasoning_effort: Option<String>,
    pub service_tier: Option<String>,
    pub no_fallback: bool,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Request<'a> {
    pub system: &'a str,
    pub messages: &'a [Message],
    pub tools: &'a [ToolSpec],
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    /// Always [`Message::Assistant`]. Its call ids are unique within the request's history.
    pub message: Message,
    pub finish: Finish,
    pub usage: Usage,
    pub runtime: Runtime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    Stop,
    ToolCalls,
    /// The output cap was reached: the text, or the last call's arguments, may be cut off.
    Length,
    /// The provider's content filter ended the reply early.
    Filtered,
}

/// A piece of a reply, as it arrives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delta {
    Text(String),
    Reasoning(String),
    Status { kind: StatusKind, text: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StatusKind {
    Retry,
    Fallback,
}

impl StatusKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Retry => "retry",
            Self::Fallback => "fallback",
        }
    }
}

/// Who served a call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Runtime {
    pub provider: String,
    pub model: String,
}

/// Token counts. `input` includes both cache counts, and `output` includes `reasoning`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub reasoning: u64,
}

impl Usage {
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input: self.input.saturating_add(other.input),
            output: self.output.saturating_add(other.output),
            cache_read: self.cache_read.saturating_add(other.cache_read),
            cache_write: self.cache_write.saturating_add(other.cache_write),
            reasoning: self.reasoning.saturating_add(other.reasoning),
        }
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
