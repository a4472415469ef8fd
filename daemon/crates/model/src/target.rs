//! One model at one provider: its address, its key and its settings.

use std::hash::{Hash, Hasher};
use std::time::Duration;

use hermes_config::keys::model::{CacheTtl, Effort};
use hermes_config::keys::pricing::StatedPricing;
use hermes_core::Runtime;
pub(crate) use hermes_secret::providers::Protocol;
use hermes_secret::{Masker, Secret};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use serde_json::{Map, Value};
use url::Url;

use crate::keys::{Key, Keys};
use crate::network::Network;

/// The providers that are known to differ from their protocol, or to add to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Plain,
    OpenAi,
    OpenRouter,
    Gemini,
    Anthropic,
    DeepSeek,
    Kimi,
    MiniMax,
    Groq,
    OpenCode,
}

/// The headers that carry a key.
#[derive(Clone, Copy)]
pub(crate) struct KeyHeaders {
    /// One that holds the key alone.
    pub plain: Option<&'static str>,
    pub bearer: bool,
}

/// One model at one provider.
#[derive(Clone)]
pub(crate) struct Target {
    pub provider: String,
    /// Empty only while the provider's models are being listed.
    pub model: String,
    pub protocol: Protocol,
    pub dialect: Dialect,
    pub base_url: Url,
    pub key: Option<Secret>,
    /// The setting or variable that holds the key, or should.
    pub key_source: String,
    /// Where other keys than that one come from.
    pub keys: Keys,
    pub key_headers: KeyHeaders,
    /// They win over those of the key.
    pub headers: HeaderMap,
    pub extra_body: Map<String, Value>,
    pub network: Network,
    pub timeouts: Timeouts,
    pub rate_limit_delay: Option<Duration>,
    pub max_tokens: Option<u64>,
    pub context_length: Option<u64>,
    pub vision: Option<bool>,
    /// The operator's prices.
    pub pricing: Option<StatedPricing>,
    pub effort: Option<Effort>,
    pub service_tier: Option<String>,
    pub cache_ttl: CacheTtl,
    pub declared_models: Vec<String>,
    pub discover_models: bool,
    pub masker: Masker,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Timeouts {
    pub first_token: Duration,
    pub stall: Duration,
    pub request: Duration,
}

impl Target {
    pub fn runtime(&self) -> Runtime {
        Runtime { provider: self.provider.clone(), model: self.model.clone() }
    }

    pub fn has_key(&self) -> bool {
        self.key.is_some() || matches!(self.keys, Keys::Command(_))
    }

    pub fn with_key(&self, key: Key) -> Self {
        Self { key: Some(key.secret), key_source: key.source, ..self.clone() }
    }

    pub fn key_headers(&self) -> HeaderMap {
        let Some(key) = self.key.as_ref().map(Secret::expose) else { return HeaderMap::new() };
        let mut headers = HeaderMap::new();
        if let Some((name, value)) = self.key_headers.plain.zip(sensitive(key)) {
            headers.insert(name, value);
        }
        if let Some(value) = sensitive(&format!("Bearer {key}")).filter(|_| self.key_headers.bearer)
        {
            headers.insert(AUTHORIZATION, value);
        }
        headers
    }

    pub fn repeats(&self, other: &Self) -> bool {
        self.model == other.model && self.account() == other.account()
    }

    /// The base URL less anything that may be secret.
    pub fn address(&self) -> String {
        let origin = self.base_url.origin().ascii_serialization();
        format!("{origin}{}", self.base_url.path().trim_end_matches('/'))
    }

    /// Stored with opaque reasoning, which only this model at this address can read.
    pub fn origin(&self, protocol: Protocol) -> String {
        format!("{} {} {}", self.address(), protocol.path(), self.model)
    }

    pub fn completion_url(&self, protocol: Protocol) -> Url {
        let mut url = self.url(protocol.path());
        // An Azure deployment's own address has no Responses route, but its resource does.
        if protocol != self.protocol
            && let Some((root, _)) = self.base_url.path().split_once("/openai/deployments/")
        {
            url.set_path(&format!("{root}/openai/v1/{}", protocol.path()));
            url.set_query(None);
        }
        url
    }

    pub fn url(&self, path: &str) -> Url {
        let base = self.base_url.path().trim_end_matches('/');
        // People often paste the whole URL from a provider's example.
        let whole = base.strip_suffix(self.protocol.path()).and_then(|b| b.strip_suffix('/'));
        let base = whole.unwrap_or(base);
        let unversioned = self.protocol == Protocol::Messages && !base.ends_with("/v1");
        let mut url = self.base_url.clone();
        url.set_path(&format!("{base}{}/{path}", if unversioned { "/v1" } else { "" }));
        url
    }

    /// Identifies the account: a new address or key starts with no record of failures.
    pub fn account(&self) -> u64 {
        let mut hasher = std::hash::DefaultHasher::new();
        let key = self.key.as_ref().map(Secret::expose);
        (&self.base_url, self.protocol, key, &self.network).hash(&mut hasher);
        self.headers.iter().for_each(|header| header.hash(&mut hasher));
        match &self.keys {
            Keys::One => {}
            Keys::Pool(pool) => {
                pool.keys.iter().for_each(|it| it.secret.expose().hash(&mut hasher))
            }
            Keys::Command(command) => command.hash(&mut hasher),
        }
        hasher.finish()
    }

    /// A provider's words, made fit to show: masked, on one line and short.
    pub fn quote(&self, text: &str) -> String {
        const MAX_CHARS: usize = 600;
        let masker = self.masker.with(self.key.iter().map(Secret::expose));
        let masked = masker.mask(text);
        let words = masked.split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        match line.char_indices().nth(MAX_CHARS) {
            Some((end, _)) => format!("{}…", &line[..end]),
            None => line,
        }
    }
}

/// `None` if `text` cannot be a header's value.
pub(crate) fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.model.as_str() {
            "" => write!(f, "provider {}", self.provider),
            model => write!(f, "{model} ({})", self.provider),
        }
    }
}
