//! The response object of the Responses API.

use hermes_model::Usage;
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::output_format::JsonFormat;
use crate::http::wire::TurnFailure;

#[derive(Serialize, ToSchema)]
pub struct ResponseObject {
    pub id: String,
    pub object: &'static str,
    /// `in_progress`, `completed`, `incomplete` or `failed`; in the background also `queued` and
    /// `cancelled`.
    pub status: &'static str,
    /// Present if it is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background: Option<bool>,
    pub created_at: u64,
    pub model: String,
    pub output: Vec<OutputItem>,
    pub usage: Option<ResponseUsage>,
    pub error: Option<TurnFailure>,
    pub incomplete_details: Option<IncompleteDetails>,
    pub previous_response_id: Option<String>,
    pub parallel_tool_calls: bool,
    /// `auto`, `none` or `required`, which also stands for a named function.
    pub tool_choice: &'static str,
    /// Always empty: the request's tools are not repeated.
    pub tools: Vec<String>,
    /// Present if the request asked for JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<ResponseText>,
}

#[derive(Serialize, ToSchema)]
pub struct ResponseText {
    pub format: JsonFormat,
}

#[derive(Serialize, ToSchema)]
pub struct OutputItem {
    pub id: String,
    pub status: &'static str,
    #[serde(flatten)]
    pub kind: OutputKind,
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum OutputKind {
    Reasoning {
        summary: Vec<OutputPart>,
    },
    Message {
        role: &'static str,
        content: Vec<OutputPart>,
        /// `commentary`, on a remark before a tool call.
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<&'static str>,
    },
    FunctionCall {
        call_id: String,
        name: String,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: String,
        output: ToolOutput,
    },
}

/// Parts in a streamed response, and otherwise a string.
#[derive(Serialize, ToSchema)]
#[serde(untagged)]
pub enum ToolOutput {
    Text(String),
    Parts(Vec<OutputPart>),
}

#[derive(Serialize, ToSchema)]
#[serde(tag = "type")]
pub enum OutputPart {
    #[serde(rename = "output_text")]
    Answer { text: String, annotations: Vec<String> },
    #[serde(rename = "summary_text")]
    Summary { text: String },
    #[serde(rename = "input_text")]
    ToolResult { text: String },
}

#[derive(Serialize, ToSchema)]
pub struct IncompleteDetails {
    pub reason: &'static str,
}

#[derive(Serialize, ToSchema)]
pub struct ResponseUsage {
    input_tokens: u64,
    input_tokens_details: InputTokenDetails,
    output_tokens: u64,
    output_tokens_details: OutputTokenDetails,
    total_tokens: u64,
}

#[derive(Serialize, ToSchema)]
struct InputTokenDetails {
    cached_tokens: u64,
    cache_write_tokens: u64,
}

#[derive(Serialize, ToSchema)]
struct OutputTokenDetails {
    reasoning_tokens: u64,
}

impl OutputItem {
    /// The item as it is announced, before it has text.
    pub fn begun(mut self) -> Self {
        if let OutputKind::Reasoning { summary: parts }
        | OutputKind::Message { content: parts, .. } = &mut self.kind
        {
            parts.clear();
        }
        Self { status: "in_progress", ..self }
    }
}

impl OutputPart {
    pub fn text(text: &str) -> Self {
        Self::Answer { text: text.to_owned(), annotations: Vec::new() }
    }

    pub fn summary(text: &str) -> Self {
        Self::Summary { text: text.to_owned() }
    }
}

impl From<Usage> for ResponseUsage {
    fn from(usage: Usage) -> Self {
        Self {
            input_tokens: usage.input,
            input_tokens_details: InputTokenDetails {
                cached_tokens: usage.cache_read,
                cache_write_tokens: usage.cache_write,
            },
            output_tokens: usage.output,
            output_tokens_details: OutputTokenDetails { reasoning_tokens: usage.reasoning },
            total_tokens: usage.total(),
        }
    }
}
