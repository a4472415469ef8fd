//! Gathers the settings that apply to one model at one endpoint.

use hermes_config::Snapshot;
use hermes_config::keys::Choice as _;
use hermes_config::keys::model::{self as keys, ApiMode, Effort};
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use serde_json::{Map, Value};
use url::{Host, Url};

use super::endpoint::{Endpoint, Key, unusable};
use super::entry::{self, Entry, filled, seconds};
use super::routing;
use super::table::{self, Provider};
use crate::call::Choice;
use crate::error::ModelError;
use crate::network::{Network, expand_home};
use crate::route::{Dialect, Protocol, Target, Timeouts};

const ANTHROPIC_VERSION: &str = "2023-06-01";

pub(super) fn build(
    snapshot: &Snapshot,
    endpoint: Endpoint<'_>,
    model: String,
    api_mode: Option<String>,
    choice: &Choice,
) -> Result<Target, ModelError> {
    let (entry, own) = (endpoint.entry, endpoint.entry.for_model(&model));
    let protocol = protocol(snapshot, &endpoint, &model, api_mode)?;
    let is_default = endpoint.is_configured
        && snapshot.get(&keys::DEFAULT).and_then(filled).is_none_or(|default| default == model);
    let count = |name| own.number(name).or(entry.number(name)).map(|number| number as u64);
    let vision = snapshot.get(&keys::SUPPORTS_VISION).filter(|_| is_default);
    let context_length = snapshot.get(&keys::CONTEXT_LENGTH).filter(|_| is_default);
    let key_source = endpoint.key.as_ref().map_or("model.api_key", |key| &key.source).to_owned();
    let dialect = table::dialect(endpoint.provider);
    Ok(Target {
        headers: headers(snapshot, &endpoint, protocol)?,
        network: network(snapshot, entry, &endpoint.url),
        timeouts: timeouts(snapshot, entry, own, &endpoint.url),
        extra_body: extra_body(snapshot, entry, dialect),
        rate_limit_delay: entry.seconds("rate_limit_delay"),
        max_tokens: count("max_tokens").or(snapshot.get(&keys::MAX_TOKENS)),
        context_length: context_length.or(count("context_length")),
        vision: vision.or(own.flag("supports_vision")).unwrap_or(true),
        effort: effort(snapshot, choice, &model),
        service_tier: service_tier(snapshot, choice),
        cache_ttl: snapshot.get(&keys::CACHE_TTL),
        declared_models: entry.model().into_iter().chain(entry.model_ids()).collect(),
        discover_models: entry.flag("discover_models").unwrap_or(true),
        masker: snapshot.masker().clone(),
        dialect,
        provider: endpoint.name,
        base_url: endpoint.url,
        key: endpoint.key.map(|key| key.secret),
        key_source,
        model,
        protocol,
    })
}

fn protocol(
    snapshot: &Snapshot,
    endpoint: &Endpoint<'_>,
    model: &str,
    api_mode: Option<String>,
) -> Result<Protocol, ModelError> {
    let parse = |word: String| ApiMode::from_word(&word).ok_or(word);
    let mode = api_mode
        .map(parse)
        .or_else(|| snapshot.get(&keys::API_MODE).filter(|_| endpoint.is_configured))
        .or_else(|| endpoint.entry.text(&["api_mode", "transport"]).map(parse));
    match mode.filter(|mode| !mode.as_ref().is_err_and(|word| word.trim().is_empty())) {
        None => Ok(table::protocol(endpoint.provider, &endpoint.url, model)),
        Some(Ok(ApiMode::Chat)) => Ok(Protocol::Chat),
        Some(Ok(ApiMode::Messages)) => Ok(Protocol::Messages),
        Some(Ok(ApiMode::Responses)) => Ok(Protocol::Responses),
        Some(Err(other)) => Err(unusable(format!(
            "api_mode {other} is not supported; use chat_completions, anthropic_messages or codex_responses"
        ))),
    }
}

fn extra_body(snapshot: &Snapshot, entry: Entry<'_>, dialect: Dialect) -> Map<String, Value> {
    let mut body = entry.get("extra_body").as_object().cloned().unwrap_or_default();
    if dialect == Dialect::OpenRouter {
        let mut routing = routing::preferences(snapshot);
        // An entry's own preferences win one by one, so that they never drop a restriction unsaid.
        routing
            .extend(body.get("provider").and_then(Value::as_object).cloned().unwrap_or_default());
        if !routing.is_empty() {
            body.insert("provider".to_owned(), routing.into());
        }
    }
    body
}

fn headers(
    snapshot: &Snapshot,
    endpoint: &Endpoint<'_>,
    protocol: Protocol,
) -> Result<HeaderMap, ModelError> {
    let mut headers = HeaderMap::new();
    if protocol == Protocol::Messages {
        headers.insert("anthropic-version", HeaderValue::from_static(ANTHROPIC_VERSION));
    }
    if let Some(key) = &endpoint.key {
        authorize(&mut headers, key, endpoint.provider.map_or("", Provider::name), protocol)?;
    }
    let of_entry = endpoint.entry.get("extra_headers").as_object().into_iter().flatten();
    let of_entry = of_entry.filter_map(|(name, value)| Some((name.clone(), entry::text(value)?)));
    let of_section = snapshot.get(&keys::DEFAULT_HEADERS).into_iter();
    for (name, value) in of_entry.chain(of_section.filter(|_| endpoint.is_configured)) {
        let header = HeaderName::try_from(&name).ok().zip(sensitive(&value));
        let (name, value) = header.ok_or_else(|| {
            let provider = &endpoint.name;
            unusable(format!("the header {name:?} of provider {provider} is not valid in HTTP"))
        })?;
        headers.insert(name, value);
    }
    Ok(headers)
}

fn authorize(
    headers: &mut HeaderMap,
    key: &Key,
    provider: &str,
    protocol: Protocol,
) -> Result<(), ModelError> {
    let (text, source) = (key.secret.expose(), &key.source);
    if text.starts_with("${") {
        return Err(unusable(format!("{source} names a variable that is not set; add it to .env")));
    }
    if provider == "anthropic" && text.starts_with("sk-ant-oat") {
        return Err(unusable(format!(
            "{source} is an OAuth token, which is not supported; set ANTHROPIC_API_KEY to an API key"
        )));
    }
    let values = sensitive(text).zip(sensitive(&format!("Bearer {text}")));
    let (plain, bearer) = values.ok_or_else(|| {
        unusable(format!("{source} holds a line break or control character; set it again"))
    })?;
    if protocol == Protocol::Messages {
        headers.insert("x-api-key", plain);
    } else if provider == "azure-foundry" {
        headers.insert("api-key", plain);
    }
    // Other servers of Anthropic's protocol differ in which header they read.
    if protocol != Protocol::Messages || provider != "anthropic" {
        headers.insert(AUTHORIZATION, bearer);
    }
    Ok(())
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn network(snapshot: &Snapshot, entry: Entry<'_>, url: &Url) -> Network {
    let mut network = Network::new(snapshot);
    if let Some(path) = entry.text(&["ssl_ca_cert"]) {
        network.ca_file = Some(expand_home(snapshot, &path));
    }
    network.verify = entry.flag("ssl_verify").unwrap_or(true);
    if url.scheme() == "http" { network.without_tls() } else { network }
}

fn timeouts(snapshot: &Snapshot, entry: Entry<'_>, own: Entry<'_>, url: &Url) -> Timeouts {
    let limit = |name, key| {
        own.seconds(name).or(entry.seconds(name)).unwrap_or_else(|| seconds(snapshot.get(key)))
    };
    let slow_to_start = is_local(url) && !snapshot.is_set(&keys::FIRST_TOKEN_TIMEOUT);
    let first =
        if slow_to_start { &keys::LOCAL_FIRST_TOKEN_TIMEOUT } else { &keys::FIRST_TOKEN_TIMEOUT };
    let request = || limit("request_timeout_seconds", &keys::REQUEST_TIMEOUT);
    Timeouts {
        first_token: limit("first_token_timeout_seconds", first),
        stall: limit("stale_timeout_seconds", &keys::STALE_TIMEOUT),
        request: own.seconds("timeout_seconds").unwrap_or_else(request),
    }
}

fn is_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback() || address.is_private(),
        Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unique_local(),
        Some(Host::Domain(name)) => {
            !name.contains('.')
                || [".local", ".lan", ".internal"].iter().any(|end| name.ends_with(end))
        }
        None => false,
    }
}

fn effort(snapshot: &Snapshot, choice: &Choice, model: &str) -> Option<Effort> {
    let overrides = snapshot.get(&keys::REASONING_OVERRIDES);
    let bare = model.rsplit('/').next().unwrap_or(model);
    let words = [choice.reasoning_effort.as_ref(), overrides.get(model), overrides.get(bare)];
    let asked = words.into_iter().flatten().find_map(|word| Effort::from_word(word));
    asked.or_else(|| snapshot.get(&keys::REASONING_EFFORT))
}

fn service_tier(snapshot: &Snapshot, choice: &Choice) -> Option<String> {
    let tier = choice.service_tier.clone().or_else(|| snapshot.get(&keys::SERVICE_TIER));
    match tier.and_then(filled)?.to_ascii_lowercase().as_str() {
        "normal" | "standard" | "off" | "none" | "false" => None,
        "fast" => Some("priority".into()),
        tier => Some(tier.into()),
    }
}
