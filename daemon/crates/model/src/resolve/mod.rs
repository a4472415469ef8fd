//! From settings to a route.

mod endpoint;
mod entry;
mod logins;
pub(crate) mod new_key;
mod pool;
mod readiness;
mod routing;
mod table;
mod target;

use hermes_config::Snapshot;
use hermes_config::keys::model as keys;

use crate::call::Choice;
use crate::error::ModelError;
use crate::keys::Key;
use crate::route::Route;
use crate::target::Target;
use endpoint::{Credential, Endpoint, NO_MODEL, Requested};
use entry::filled;
pub use logins::login_alternative;
pub(crate) use table::PROVIDERS;

pub(crate) fn route(snapshot: &Snapshot, choice: &Choice) -> Result<Route, ModelError> {
    let primary = chosen(snapshot, choice).and_then(|target| match target.model.as_str() {
        "" => Err(ModelError::NotConfigured(NO_MODEL.into())),
        _ => Ok(target),
    });
    let (mut targets, primary_error) = match primary {
        Ok(target) => (vec![target], None),
        // A caller who names a provider is told that it cannot be used.
        Err(error) if choice.provider.is_some() => return Err(error),
        Err(error) => (Vec::new(), Some(error)),
    };
    for fallback in fallbacks(snapshot, choice).filter(|_| !choice.no_fallback) {
        match fallback {
            Ok(new) if targets.iter().any(|old| old.repeats(&new)) => {}
            Ok(new) => targets.push(new),
            Err(error) => tracing::warn!("a fallback provider is left out: {error}"),
        }
    }
    match primary_error {
        Some(error) if targets.is_empty() => Err(error),
        error => Ok(Route::new(targets, error, snapshot.get(&keys::API_MAX_RETRIES))),
    }
}

/// The target for `choice` alone. Its model is empty if none is set.
pub(crate) fn chosen(snapshot: &Snapshot, choice: &Choice) -> Result<Target, ModelError> {
    let key = choice.api_key.as_ref().and_then(|key| Key::new(key.expose(), "the given api_key"));
    let requested = Requested {
        provider: choice.provider.as_ref().and_then(filled),
        base_url: choice.base_url.as_ref().and_then(filled),
        key: key.map(Credential::Key),
        inherits: true,
    };
    let endpoint = Endpoint::find(snapshot, requested)?;
    let configured = || snapshot.get(&keys::DEFAULT).and_then(filled);
    let usual = match endpoint.is_configured {
        true => configured().or_else(|| endpoint.entry.default_model.clone()),
        false => endpoint.entry.default_model.clone().or_else(configured),
    };
    let model = choice.model.as_ref().and_then(filled).or(usual).unwrap_or_default();
    target::build(snapshot, endpoint, model, choice.api_mode.clone(), choice)
}

fn fallbacks(
    snapshot: &Snapshot,
    choice: &Choice,
) -> impl Iterator<Item = Result<Target, ModelError>> {
    entry::fallbacks(snapshot).map(|entry| {
        let requested = Requested {
            provider: entry.provider.clone(),
            base_url: entry.base_url.clone(),
            key: Credential::of_entry(snapshot, &entry, "the fallback")?,
            inherits: false,
        };
        let (model, mode) = (entry.default_model.unwrap_or_default(), entry.api_mode);
        target::build(snapshot, Endpoint::find(snapshot, requested)?, model, mode, choice)
    })
}

/// Fails if `name` is not a provider that could be set up here. It need not be set up yet.
pub fn check_provider(snapshot: &Snapshot, name: &str) -> Result<(), ModelError> {
    endpoint::check_name(snapshot, name)
}

/// The provider and the model in `@provider:model`. A model's own name may hold colons, so
/// `@custom:lab:big` means provider `custom:lab` only if there is such an entry.
pub fn split_provider<'a>(snapshot: &Snapshot, text: &'a str) -> Option<(&'a str, &'a str)> {
    let text = text.strip_prefix('@')?;
    let (provider, model) = text.split_once(':').filter(|(name, _)| !name.contains('/'))?;
    let of_entry = model.split_once(':').filter(|_| provider == "custom");
    let of_entry = of_entry.map(|(entry, model)| (&text[.."custom:".len() + entry.len()], model));
    Some(
        of_entry
            .filter(|(name, _)| check_provider(snapshot, name).is_ok())
            .unwrap_or((provider, model)),
    )
}

/// The variables that hold the keys of the configured model and its fallbacks.
pub fn keys_in_use(snapshot: &Snapshot) -> Vec<String> {
    let choice = Choice::default();
    let targets = [chosen(snapshot, &choice)].into_iter().chain(fallbacks(snapshot, &choice));
    let sources = targets.flatten().map(|target| target.key_source);
    sources.filter(|source| snapshot.var(source).is_some()).collect()
}

/// A provider that can be chosen by `slug`.
pub(crate) struct Selectable {
    pub slug: String,
    pub title: String,
    /// Set for the providers that are known by name.
    pub key_variable: Option<&'static str>,
    pub needs_key: bool,
    pub needs_url: bool,
}

pub(crate) fn offers(snapshot: &Snapshot) -> Vec<Selectable> {
    let own = |slug, title| Selectable {
        slug,
        title,
        key_variable: None,
        needs_key: false,
        needs_url: false,
    };
    let known = PROVIDERS.iter().map(|provider| Selectable {
        key_variable: provider.key_variables.first().copied(),
        needs_key: provider.needs_key(),
        needs_url: provider.base_url.is_empty(),
        ..own(provider.name().to_owned(), provider.title.to_owned())
    });
    let named = entry::named(snapshot).into_iter().filter(|named| {
        named.has_url()
            && named.entry.enabled != Some(false)
            && !table::is_reserved(&named.slug)
            && named.slug != "custom"
    });
    let named = named.map(|named| own(format!("custom:{}", named.slug), named.title));
    let custom = Selectable { needs_url: true, ..own("custom".into(), "Your own server".into()) };
    known.chain(named).chain([custom]).collect()
}

#[cfg(test)]
mod tests;
