//! What particular providers refuse, from their SDKs, documentation and reported errors.

mod anthropic;
mod chat;
mod schema;
mod verdict;

use serde_json::{Value, json};

use self::verdict::Verdict;
use super::history::Protocol;
use super::recorded::Recorded;
use super::render::Style;

/// A provider that the scripted model can imitate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Provider {
    Anthropic,
    OpenAi,
    Gemini,
    Groq,
    DeepSeek,
    Kimi,
}

impl Provider {
    pub const ALL: [Self; 6] =
        [Self::Anthropic, Self::OpenAi, Self::Gemini, Self::Groq, Self::DeepSeek, Self::Kimi];

    pub(super) fn check(self, protocol: Protocol, request: &Recorded) -> Verdict {
        let body = &*request.body;
        match (self, protocol) {
            (Self::Anthropic, Protocol::Messages) => anthropic::check(body),
            (Self::OpenAi, Protocol::Responses) => chat::openai_responses(body),
            (Self::OpenAi, Protocol::Chat) => chat::openai(body),
            (Self::Gemini, Protocol::Chat) => chat::gemini(body),
            (Self::Groq, Protocol::Chat) => chat::groq(body),
            (Self::DeepSeek, Protocol::Chat) => chat::deepseek(body),
            (Self::Kimi, Protocol::Chat) => chat::kimi(body),
            _ => Err(format!("{} is not served here", request.path)),
        }
    }

    pub(super) fn error_body(self, message: &str) -> Value {
        let error = json!({"type": "invalid_request_error", "message": message});
        match self {
            Self::Anthropic => json!({"type": "error", "error": error}),
            Self::Gemini => {
                json!([{"error": {"code": 400, "message": message, "status": "INVALID_ARGUMENT"}}])
            }
            _ => json!({"error": error}),
        }
    }

    pub(super) fn style(self, request: &Recorded) -> Style {
        let usual = Style::default();
        match self {
            Self::Anthropic => Style { signature: anthropic::signature(&request.body), ..usual },
            Self::Gemini => Style { signs_calls: true, reasoning_field: None, ..usual },
            Self::OpenAi => Style { reasoning_field: None, ..usual },
            Self::Groq => Style { reasoning_field: Some("reasoning"), ..usual },
            Self::DeepSeek | Self::Kimi => usual,
        }
    }
}
