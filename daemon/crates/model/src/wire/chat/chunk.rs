//! A streamed chunk, or a whole completion.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::wire::lenient::{Arguments, lenient};

lenient! {
    pub(super) struct Chunk {
        pub choices: Option<Vec<Choice>>,
        pub usage: Option<Usage>,
    }

    pub(super) struct Choice {
        pub delta: Option<Message>,
        pub message: Message,
        pub finish_reason: String,
        /// OpenRouter passes on the reason that the provider behind it gave.
        pub native_finish_reason: String,
        pub error: Value,
    }

    pub(super) struct Message {
        pub content: Content,
        pub refusal: String,
        pub reasoning_content: String,
        pub reasoning: String,
        /// Kept whole, since they go back as they came.
        pub reasoning_details: Vec<Value>,
        pub tool_calls: Vec<CallPiece>,
    }

    pub(super) struct ContentPart {
        pub text: String,
        pub thinking: Content,
    }

    pub(super) struct CallPiece {
        pub index: Option<u64>,
        pub id: String,
        pub function: Function,
        /// Gemini's thought signature.
        pub extra_content: Option<Map<String, Value>>,
    }

    pub(super) struct Function {
        pub name: String,
        pub arguments: Arguments,
    }

    pub(super) struct Usage {
        pub prompt_tokens: u64,
        pub completion_tokens: u64,
        pub total_tokens: u64,
        /// DeepSeek's name for `cached_tokens`.
        pub prompt_cache_hit_tokens: u64,
        pub prompt_tokens_details: TokenDetails,
        pub completion_tokens_details: TokenDetails,
    }

    pub(super) struct TokenDetails {
        pub cached_tokens: u64,
        pub cache_write_tokens: u64,
        pub reasoning_tokens: u64,
    }
}

/// Text, or Mistral's list of parts.
#[derive(Default, Deserialize)]
#[serde(untagged)]
pub(super) enum Content {
    #[default]
    None,
    Text(String),
    List(Vec<Content>),
    Part(Box<ContentPart>),
}

impl From<&Usage> for hermes_core::Usage {
    fn from(usage: &Usage) -> Self {
        let details = &usage.prompt_tokens_details;
        // Gemini and xAI charge for reasoning as output, but count it only in the total.
        let rest = usage.total_tokens.saturating_sub(usage.prompt_tokens);
        Self {
            input: usage.prompt_tokens,
            output: usage.completion_tokens.max(if usage.prompt_tokens > 0 { rest } else { 0 }),
            cache_read: details.cached_tokens.max(usage.prompt_cache_hit_tokens),
            cache_write: details.cache_write_tokens,
            reasoning: usage.completion_tokens_details.reasoning_tokens,
        }
    }
}
