//! The free-form maps in `providers`, `custom_providers` and `fallback_providers`, in all their
//! spellings. A field that is read must be listed in [`entries`], or `config check` reports it.

use std::time::Duration;

use hermes_config::Snapshot;
use hermes_config::keys::entries;
use serde_json::Value;

#[derive(Clone, Copy)]
pub(super) struct Entry<'a>(pub &'a Value);

impl<'a> Entry<'a> {
    pub const NONE: Entry<'static> = Entry(&Value::Null);

    /// `name`, or its camelCase form.
    pub fn get(self, name: &str) -> &'a Value {
        let mut fields = self.0.as_object().into_iter().flatten();
        fields.find(|(key, _)| entries::spells(key, name)).map_or(&Value::Null, |(_, value)| value)
    }

    /// The first of `names` that is set.
    pub fn text(self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| text(self.get(name)))
    }

    pub fn url(self) -> Option<String> {
        let mut urls = ["base_url", "url", "api"].into_iter().filter_map(|name| self.text(&[name]));
        urls.clone().find(|url| url.contains("://")).or(urls.next())
    }

    pub fn model(self) -> Option<String> {
        self.text(&["model", "default_model"])
    }

    pub fn number(self, name: &str) -> Option<f64> {
        self.text(&[name])?.replace(['_', ','], "").parse().ok().filter(|number| *number > 0.0)
    }

    pub fn seconds(self, name: &str) -> Option<Duration> {
        self.number(name).map(seconds)
    }

    pub fn flag(self, name: &str) -> Option<bool> {
        match self.text(&[name])?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => None,
        }
    }

    pub fn model_ids(self) -> Vec<String> {
        match self.get("models") {
            Value::Object(models) => models.keys().cloned().collect(),
            models => items(models).filter_map(|item| text(item).or(text(&item["id"]))).collect(),
        }
    }

    /// The settings under `models.ID`.
    pub fn for_model(self, id: &str) -> Self {
        let models = self.get("models");
        Self(items(models).find(|item| item["id"] == id).unwrap_or(&models[id]))
    }
}

/// An entry of `providers` or `custom_providers`.
pub(super) struct Named<'a> {
    pub slug: String,
    pub title: String,
    pub entry: Entry<'a>,
}

impl Named<'_> {
    pub fn is_called(&self, name: &str) -> bool {
        self.slug == name || slug(&self.title) == name
    }
}

pub(super) fn named(snapshot: &Snapshot) -> Vec<Named<'_>> {
    let map = snapshot.value("providers").and_then(Value::as_object).into_iter().flatten();
    let map = map.map(|(key, entry)| (Some(key.clone()), Entry(entry)));
    let list = snapshot.value("custom_providers").into_iter().flat_map(items);
    let list = list.map(|entry| (text(&entry["name"]), Entry(entry)));
    let named = map.chain(list).filter_map(|(key, entry)| {
        let key = key?;
        Some(Named { slug: slug(&key), title: entry.text(&["name"]).unwrap_or(key), entry })
    });
    named.collect()
}

pub(super) fn fallbacks(snapshot: &Snapshot) -> impl Iterator<Item = Entry<'_>> {
    let settings = ["fallback_providers", "fallback_model"].map(|key| snapshot.value(key));
    let entries = settings.into_iter().flatten().flat_map(|setting| match setting {
        Value::Array(entries) => entries.as_slice(),
        one => std::slice::from_ref(one),
    });
    entries.map(Entry).filter(|entry| entry.text(&["provider"]).and(entry.model()).is_some())
}

pub(super) fn slug(name: &str) -> String {
    name.trim().to_lowercase().replace(' ', "-")
}

pub(super) fn seconds(number: f64) -> Duration {
    const A_YEAR: Duration = Duration::from_secs(365 * 86_400);
    Duration::try_from_secs_f64(number).map_or(A_YEAR, |duration| duration.min(A_YEAR))
}

pub(super) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => filled(text),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub(super) fn filled(text: impl AsRef<str>) -> Option<String> {
    Some(text.as_ref().trim().to_owned()).filter(|text| !text.is_empty())
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
