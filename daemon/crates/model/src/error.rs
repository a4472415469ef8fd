/// Why a model call failed. Each text is written for the user, with secrets masked.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ModelError {
    /// No model or key is set, or the settings name something unknown or unsupported.
    #[error("{0}")]
    NotConfigured(String),
    /// A limit on cost was asked for, and the model has no price.
    #[error("{0}")]
    Unpriced(String),
    /// The provider refused the key, or the account cannot pay.
    #[error("{0}")]
    Auth(String),
    #[error("{0}")]
    RateLimited(String),
    /// The history is too long. `limit` is the context length, if the provider named it.
    #[error("{message}")]
    ContextOverflow { message: String, limit: Option<u64> },
    /// The provider refused this request, and would again.
    #[error("{0}")]
    Rejected(String),
    /// The provider could not be reached, failed, or broke off its reply.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Timeout(String),
    /// The model finished with neither text nor a tool call.
    #[error("{0}")]
    Empty(String),
    #[error("the model call was stopped")]
    Cancelled,
}

impl ModelError {
    /// A stable name for API replies and metrics.
    pub fn code(&self) -> &'static str {
        match self {
            Self::NotConfigured(_) => "model_not_configured",
            Self::Unpriced(_) => "model_not_priced",
            Self::Auth(_) => "provider_auth_failed",
            Self::RateLimited(_) => "provider_rate_limited",
            Self::ContextOverflow { .. } => "context_overflow",
            Self::Rejected(_) => "provider_rejected",
            Self::Unavailable(_) => "provider_unavailable",
            Self::Timeout(_) => "provider_timeout",
            Self::Empty(_) => "empty_reply",
            Self::Cancelled => "cancelled",
        }
    }

    pub(crate) fn text_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::NotConfigured(text)
            | Self::Unpriced(text)
            | Self::Auth(text)
            | Self::RateLimited(text)
            | Self::ContextOverflow { message: text, .. }
            | Self::Rejected(text)
            | Self::Unavailable(text)
            | Self::Timeout(text)
            | Self::Empty(text) => Some(text),
            Self::Cancelled => None,
        }
    }
}
