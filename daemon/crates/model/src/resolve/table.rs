//! Chooses among the providers that are known by name. `hermes_secret::providers` lists them.

use std::ops::Deref;
use std::sync::LazyLock;

use hermes_secret::providers;
use url::Url;

use crate::target::{Dialect, Protocol};

/// A row of the table, with the rules for choosing it.
pub(crate) struct Provider(&'static providers::Provider);

impl Deref for Provider {
    type Target = providers::Provider;

    fn deref(&self) -> &Self::Target {
        self.0
    }
}

pub(crate) static PROVIDERS: LazyLock<Vec<Provider>> =
    LazyLock::new(|| providers::ALL.iter().map(Provider).collect());

/// These names, and their providers' addresses, always mean that provider. Every other row or alias
/// gives way to the user's settings, which may have used its name or address before the table did.
/// So nothing is ever added here.
const RESERVED: &str = "openrouter openai-api openai anthropic claude gemini google xai grok \
    deepseek zai glm zhipu kimi-coding kimi moonshot minimax alibaba dashscope nvidia ollama-cloud \
    opencode-zen opencode-go fireworks deepinfra groq mistral azure-foundry azure huggingface hf \
    lmstudio";

pub(super) fn is_reserved(name: &str) -> bool {
    RESERVED.split(' ').any(|reserved| reserved == name)
}

/// Other words for `custom`.
pub(super) const CUSTOM_ALIASES: [&str; 7] =
    ["custom", "local", "ollama", "vllm", "llamacpp", "llama.cpp", "llama-cpp"];
const KIMI_CODING_URL: &str = "https://api.kimi.com/coding";

/// What a provider that cannot be used here would need.
pub(super) fn unsupported(name: &str) -> Option<&'static str> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
    let mentions = |words: &[&str]| name.split(['-', '_']).any(|word| words.contains(&word));
    if mentions(&["bedrock", "aws", "amazon"]) {
        Some("AWS request signing")
    } else if mentions(&["oauth", "codex", "nous", "copilot", "github", "vertex", "portal"])
        || starts(&["nousresearch", "vertexai", "qwen-cli", "minimax-global"])
    {
        Some("an OAuth login")
    } else {
        None
    }
}

impl Provider {
    pub fn named(name: &str) -> Option<&'static Self> {
        PROVIDERS.iter().find(|provider| provider.names.contains(&name))
    }

    /// The provider whose own address `url` is.
    pub(super) fn at(url: &Url) -> Option<&'static Self> {
        let origin = url.origin().ascii_serialization();
        if KIMI_CODING_URL.strip_suffix("/coding") == Some(&origin) {
            return Self::named("kimi-coding");
        }
        let mut here = PROVIDERS.iter().filter(|provider| {
            provider
                .base_url
                .strip_prefix(&origin)
                .is_some_and(|p| p.is_empty() || p.starts_with('/'))
        });
        here.clone().find(|provider| url.as_str().starts_with(provider.base_url)).or(here.next())
    }

    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    pub(super) fn is_reserved(&self) -> bool {
        is_reserved(self.name())
    }

    /// Whether this provider's address counts for more than another's name beside it.
    pub(super) fn outranks(&self, named: Option<&Self>) -> bool {
        self.is_reserved() || !named.is_some_and(Self::is_reserved)
    }

    pub fn needs_key(&self) -> bool {
        self.name() != "lmstudio"
    }

    /// Older set-ups keep an OpenRouter key in `OPENAI_API_KEY`, so its form says whose it is.
    pub(super) fn owns(&self, variable: &str, key: &str) -> bool {
        variable != "OPENAI_API_KEY" || key.starts_with("sk-or-") == (self.name() == "openrouter")
    }

    pub(super) fn default_url(&self, key: &str) -> &'static str {
        let coding_plan = self.name() == "kimi-coding" && key.starts_with("sk-kimi-");
        if coding_plan { KIMI_CODING_URL } else { self.base_url }
    }
}

/// The protocol, where no setting names one.
pub(super) fn protocol(provider: Option<&Provider>, url: &Url, model: &str) -> Protocol {
    let path = url.path().trim_end_matches('/');
    let ends = |ends: &[&str]| ends.iter().any(|end| path.ends_with(end));
    match provider.map_or("", Provider::name) {
        _ if ends(&["/anthropic", "/anthropic/v1", "/v1/messages"]) => Protocol::Messages,
        _ if ends(&["/chat/completions"]) => Protocol::Chat,
        _ if ends(&["/responses"]) => Protocol::Responses,
        _ if url.as_str().starts_with(KIMI_CODING_URL) => Protocol::Messages,
        "opencode-zen" if model.starts_with("claude") => Protocol::Messages,
        "opencode-zen" if model.starts_with("gpt-") => Protocol::Responses,
        "opencode-go" if model.starts_with("minimax") => Protocol::Messages,
        _ => provider.map_or(Protocol::Chat, |provider| provider.protocol),
    }
}

pub(super) fn dialect(provider: Option<&Provider>) -> Dialect {
    match provider.map_or("", Provider::name) {
        "openai-api" | "azure-foundry" => Dialect::OpenAi,
        "openrouter" => Dialect::OpenRouter,
        "gemini" => Dialect::Gemini,
        "anthropic" => Dialect::Anthropic,
        "deepseek" => Dialect::DeepSeek,
        "kimi-coding" | "kimi-coding-cn" => Dialect::Kimi,
        "minimax" | "minimax-cn" => Dialect::MiniMax,
        "groq" => Dialect::Groq,
        "opencode-zen" | "opencode-go" => Dialect::OpenCode,
        _ => Dialect::Plain,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_providers_key_can_be_granted() {
        let names = PROVIDERS.iter().flat_map(|provider| provider.key_variables);
        // Tasks use this token too, so the sandbox refuses it only while a provider needs it.
        for name in names.filter(|name| **name != "HF_TOKEN") {
            let is_listed = hermes_secret::is_infrastructure_name(name);
            assert!(is_listed, "{name} can be granted");
        }
    }
}
