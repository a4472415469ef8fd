//! The user's own providers and fallbacks.

use hermes_config::Snapshot;
use hermes_config::keys::model as keys;
use hermes_config::keys::provider::ProviderEntry;

/// An entry of `providers` or `custom_providers`.
pub(super) struct Named {
    pub slug: String,
    pub title: String,
    pub entry: ProviderEntry,
}

impl Named {
    pub fn is_called(&self, name: &str) -> bool {
        self.slug == name || slug(&self.title) == name
    }

    pub fn has_url(&self) -> bool {
        self.entry.base_url.is_some()
    }
}

pub(super) fn named(snapshot: &Snapshot) -> Vec<Named> {
    let list = snapshot.get(&keys::CUSTOM_PROVIDERS).into_iter();
    let list = list.filter_map(|entry| Some((entry.name.clone()?, entry)));
    let named = snapshot.get(&keys::PROVIDERS).into_iter().chain(list).map(|(key, entry)| Named {
        slug: slug(&key),
        title: entry.name.clone().unwrap_or(key),
        entry,
    });
    named.collect()
}

pub(super) fn fallbacks(snapshot: &Snapshot) -> impl Iterator<Item = ProviderEntry> {
    let entries = snapshot.get(&keys::FALLBACK_PROVIDERS).into_iter();
    let entries = entries.chain(snapshot.get(&keys::FALLBACK_MODEL).0);
    entries.filter(|entry| entry.provider.is_some() && entry.default_model.is_some())
}

pub(super) fn slug(name: &str) -> String {
    name.trim().to_lowercase().replace(' ', "-")
}

pub(super) fn filled(text: impl AsRef<str>) -> Option<String> {
    Some(text.as_ref().trim().to_owned()).filter(|text| !text.is_empty())
}
