//! A streamed event, and the response that it is about.

use serde_json::Value;

use crate::wire::lenient::{Arguments, lenient};

lenient! {
    pub(super) struct Event {
        pub r#type: String,
        pub delta: String,
        pub item_id: String,
        pub item: Item,
        pub response: Response,
    }

    pub(super) struct Response {
        pub status: String,
        pub output: Option<Vec<Item>>,
        pub incomplete_details: IncompleteDetails,
        pub usage: Usage,
        pub error: Value,
    }

    /// A message, a call or reasoning.
    pub(super) struct Item {
        pub r#type: String,
        pub id: Option<String>,
        pub content: Vec<Part>,
        pub phase: Option<String>,
        pub call_id: String,
        pub name: String,
        pub arguments: Arguments,
        /// Each is a [`Part`], and goes back as it came.
        pub summary: Vec<Value>,
        pub encrypted_content: String,
    }

    pub(super) struct Part {
        pub text: Option<String>,
        pub refusal: String,
    }

    pub(super) struct IncompleteDetails {
        pub reason: String,
    }

    pub(super) struct Usage {
        pub input_tokens: u64,
        pub output_tokens: u64,
        pub input_tokens_details: TokenDetails,
        pub output_tokens_details: TokenDetails,
    }

    pub(super) struct TokenDetails {
        pub cached_tokens: u64,
        pub cache_write_tokens: u64,
        pub reasoning_tokens: u64,
    }
}

impl From<Usage> for hermes_core::Usage {
    fn from(usage: Usage) -> Self {
        Self {
            input: usage.input_tokens,
            output: usage.output_tokens,
            cache_read: usage.input_tokens_details.cached_tokens,
            cache_write: usage.input_tokens_details.cache_write_tokens,
            reasoning: usage.output_tokens_details.reasoning_tokens,
        }
    }
}
