//! A resolved choice of model: everything that a call needs from the settings.

use std::hash::{Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use hermes_core::Runtime;
use hermes_secret::{Masker, Secret};
use reqwest::header::HeaderMap;
use serde_json::{Map, Value};
use url::Url;

use crate::effort::Effort;
use crate::error::ModelError;
use crate::network::Network;

/// A model and its fallbacks. Once a fallback has served, later calls on this route start there,
/// so resolve one route for each turn.
#[derive(Clone)]
pub struct Route(pub(crate) Arc<Plan>);

pub(crate) struct Plan {
    /// Never empty.
    pub targets: Vec<Target>,
    pub serving: AtomicUsize,
    /// Why the configured model is not among the targets.
    pub left_out: Option<ModelError>,
    pub max_retries: u32,
}

impl Route {
    /// Who the next call goes to.
    pub fn runtime(&self) -> Runtime {
        self.serving().runtime()
    }

    pub(crate) fn serving(&self) -> &Target {
        &self.0.targets[self.0.serving.load(Ordering::Relaxed)]
    }
}

impl std::fmt::Debug for Route {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.0.targets.iter().map(Target::runtime)).finish()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Protocol {
    Chat,
    Messages,
    Responses,
}

/// Where servers of the chat completions protocol are known to differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Dialect {
    Plain,
    OpenAi,
    OpenRouter,
    Gemini,
    /// DeepSeek and Moonshot: a `thinking` switch, and `reasoning_content` on every call.
    Thinking,
}

/// One model at one provider.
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
    pub headers: HeaderMap,
    pub extra_body: Map<String, Value>,
    pub network: Network,
    pub timeouts: Timeouts,
    pub rate_limit_delay: Option<Duration>,
    pub max_tokens: Option<u64>,
    pub context_length: Option<u64>,
    pub vision: bool,
    pub effort: Option<Effort>,
    pub service_tier: Option<String>,
    pub cache_for_an_hour: bool,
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

    pub fn repeats(&self, other: &Self) -> bool {
        self.model == other.model && self.account() == other.account()
    }

    /// The base URL less anything that may be secret.
    pub fn address(&self) -> String {
        let origin = self.base_url.origin().ascii_serialization();
        format!("{origin}{}", self.base_url.path().trim_end_matches('/'))
    }

    /// Stored with opaque reasoning, which only this model at this address can read.
    pub fn origin(&self) -> String {
        format!("{} {} {}", self.address(), self.completion_path(), self.model)
    }

    pub fn completion_path(&self) -> &'static str {
        match self.protocol {
            Protocol::Chat => "chat/completions",
            Protocol::Messages => "messages",
            Protocol::Responses => "responses",
        }
    }

    pub fn url(&self, path: &str) -> Url {
        let base = self.base_url.path().trim_end_matches('/');
        // People often paste the whole URL from a provider's example.
        let whole = base.strip_suffix(self.completion_path()).and_then(|b| b.strip_suffix('/'));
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

impl std::fmt::Display for Target {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.model.as_str() {
            "" => write!(f, "provider {}", self.provider),
            model => write!(f, "{model} ({})", self.provider),
        }
    }
}
