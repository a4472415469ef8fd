//! Prompt caching.

use hermes_config::keys::model::CacheTtl;
use serde::Serialize;

use crate::target::Target;

/// A prompt-cache breakpoint in Anthropic's form.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub(super) struct CacheControl {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) ttl: Option<&'static str>,
}

impl CacheControl {
    pub(super) fn new(target: &Target) -> Option<Self> {
        match target.cache_ttl {
            CacheTtl::Off => None,
            CacheTtl::FiveMinutes => Some(Self { ttl: None }),
            CacheTtl::OneHour => Some(Self { ttl: Some("1h") }),
        }
    }
}
