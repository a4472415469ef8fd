//! Finds the secrets in a snapshot, and hides them in what is shown to the operator.

use std::collections::HashSet;

use hermes_secret::{
    MIN_MASKED_CHARS, Masker, Weakness, abbreviate, is_infrastructure_name, is_opaque,
    is_proxy_name, is_secret_name, is_secret_setting, is_secret_variable, url_password,
};
use serde_json::Value;

use super::found_secrets::{Secrets, WeakSecret};
use super::{Snapshot, Source, Variable, expand};
use crate::{keys, path, scalar, yaml};

/// Sections whose credentials are hermesd's own.
const INFRASTRUCTURE_SECTIONS: &str = "model providers custom_providers fallback_providers \
    fallback_model auxiliary delegation api_server gateway platforms webhook database oidc";
const KEY_VARIABLE_SETTINGS: [&str; 4] = ["key_env", "api_key_env", "keyEnv", "apiKeyEnv"];
const ENDPOINT_URL: [&str; 3] = ["hooks", "outbound", "url"];
const BRIEF_CHARS: usize = 60;
const MOST_WEAK: usize = 1000;

#[derive(Default)]
struct Search {
    values: Vec<String>,
    weak: Vec<WeakSecret>,
    infrastructure_names: HashSet<String>,
    infrastructure_values: Vec<String>,
}

impl Secrets {
    pub fn find(snapshot: &Snapshot) -> Self {
        let mut search = Search::default();
        let layers = &snapshot.layers;
        for tree in [
            &snapshot.tree,
            &snapshot.own_tree,
            &layers.yaml.content.tree,
            &layers.managed_yaml.content.tree,
        ] {
            search.visit(tree, &mut Vec::new());
        }
        let token_names =
            [&keys::secrets::BITWARDEN_TOKEN_ENV, &keys::secrets::ONEPASSWORD_TOKEN_ENV];
        search.infrastructure_names.extend(token_names.map(|key| snapshot.get(key)));
        for variable in snapshot.variables.all() {
            let (name, value) = (&variable.name, &variable.value);
            if is_infrastructure_name(name) || search.infrastructure_names.contains(name) {
                if !search.is_exempt(variable, false) {
                    search.infrastructure_values.push(value.clone());
                }
            } else if variable.source == Source::SecretSource
                || variable.source != Source::ConfigScalar && holds_secret(name, value)
            {
                if !search.is_exempt(variable, snapshot.is_granted(name)) {
                    search.values.push(value.clone());
                }
            } else if let Some(entries) = embedded(value) {
                search.visit(&entries, &mut Vec::new());
            }
        }
        search.values.extend(
            layers
                .service
                .iter()
                .flat_map(|service| service.iter())
                .filter(|(name, value)| {
                    holds_secret(name, value) && Weakness::of(name, value).is_none()
                })
                .map(|(_, value)| value.clone()),
        );
        let infrastructure_values =
            Masker::new(search.infrastructure_values).following(&layers.issued);
        Self {
            masker: infrastructure_values.with(search.values),
            weak: search.weak,
            infrastructure_names: search.infrastructure_names,
            infrastructure_values,
        }
    }

    pub fn is_infrastructure(&self, name: &str, value: Option<&str>) -> bool {
        is_infrastructure_name(name)
            || self.infrastructure_names.contains(name)
            || value.is_some_and(|value| self.infrastructure_values.knows(value))
    }
}

impl Search {
    /// Whether a variable with a secret's name goes unmasked. A granted one never does.
    fn is_exempt(&mut self, variable: &Variable, is_granted: bool) -> bool {
        let Variable { name, value, place, .. } = variable;
        let Some(weakness) = Weakness::of(name, value) else { return false };
        self.add_query_secrets(value);
        self.note(
            WeakSecret { name: name.clone(), place: place.clone(), weakness, is_granted },
            value,
        );
        !is_granted
    }

    /// A short value would not be masked in any case.
    fn note(&mut self, weak: WeakSecret, value: &str) {
        let is_known = || self.weak.iter().any(|known| known.name == weak.name);
        if value.len() >= MIN_MASKED_CHARS && self.weak.len() < MOST_WEAK && !is_known() {
            self.weak.push(weak);
        }
    }

    fn add_query_secrets(&mut self, url: &str) {
        let pairs = url.split(['?', '&']).filter_map(|pair| pair.split_once('='));
        self.values.extend(pairs.filter_map(|(label, value)| labelled_secret(label, value)));
    }

    fn visit<'t>(&mut self, node: &'t Value, at: &mut Vec<&'t str>) {
        match node {
            Value::Array(items) => {
                let words: Vec<_> = items.iter().filter_map(Value::as_str).collect();
                let options = words.windows(2).filter(|pair| pair[0].starts_with("--"));
                self.values.extend(options.filter_map(|pair| labelled_secret(pair[0], pair[1])));
                items.iter().for_each(|item| self.visit(item, at));
            }
            Value::Object(entries) => {
                for (name, item) in entries {
                    at.push(name);
                    self.visit(item, at);
                    at.pop();
                }
            }
            _ => scalar::text(node).into_iter().for_each(|text| self.leaf(text, at)),
        }
    }

    fn leaf(&mut self, text: String, at: &[&str]) {
        self.add_query_secrets(&text);
        if at == ENDPOINT_URL {
            self.infrastructure_values.extend(url_tokens(&text).map(str::to_owned));
        }
        if at.last().is_some_and(|leaf| KEY_VARIABLE_SETTINGS.contains(leaf))
            || at == ["hooks", "outbound", "secret_env"]
        {
            self.infrastructure_names.insert(text);
        } else if at.first() == Some(&"credential_pools") {
            if !keys::model::is_variable_name(&text) && !text.contains("${") {
                self.infrastructure_values.push(text.clone());
            }
            self.infrastructure_names.insert(text);
        } else if is_secret_at(at, &text) {
            let is_own = matches!(at, ["mcp_servers", _, "oauth", ..] | ["hooks", "outbound", ..])
                || INFRASTRUCTURE_SECTIONS.split(' ').any(|section| at.first() == Some(&section));
            let named: Vec<_> = expand::references(&text).filter_map(|found| found.name).collect();
            if !named.is_empty() {
                let named = named.into_iter().filter(|_| is_own && url_password(&text).is_none());
                return self.infrastructure_names.extend(named.map(str::to_owned));
            }
            let credential = text.strip_prefix("Bearer ").or(text.strip_prefix("Basic "));
            let leaf = at.last().copied().unwrap_or_default();
            if let Some(weakness) = Weakness::of(leaf, credential.unwrap_or(&text)) {
                let name = at.join(".");
                return self
                    .note(WeakSecret { name, place: None, weakness, is_granted: false }, &text);
            }
            let values = if is_own { &mut self.infrastructure_values } else { &mut self.values };
            values.extend(credential.map(str::to_owned));
            values.push(text);
        }
    }
}

/// A credential in a URL's query or among a program's arguments, as in `--api-key VALUE`.
fn labelled_secret(label: &str, value: &str) -> Option<String> {
    let label = label.to_ascii_lowercase();
    let is_labelled = ["key", "token", "secret", "password"].iter().any(|end| label.ends_with(end));
    (is_labelled && is_opaque(value) && !value.contains("${")).then(|| value.to_owned())
}

/// What may be a credential in a URL's path or query, as in the address of a chat's webhook.
fn url_tokens(url: &str) -> impl Iterator<Item = &str> {
    let rest = url.split_once("://").map_or("", |(_, rest)| rest);
    let parts = rest.trim().split(['/', '?', '&', '#']).skip(1);
    let values = parts.flat_map(|part| {
        let (label, value) = part.split_once('=').unwrap_or(("", part));
        value.split(':').map(move |value| (label, value))
    });
    let is_token = |(label, value): &(&str, &str)| {
        let has_both_cases =
            value.contains(char::is_uppercase) && value.contains(char::is_lowercase);
        let is_labelled = is_secret_name(label) && Weakness::of(label, value).is_none();
        !value.contains("${")
            && value.len() >= MIN_MASKED_CHARS
            && (is_labelled || is_opaque(value) || value.len() >= 20 && has_both_cases)
    };
    values.filter(is_token).map(|(_, value)| value)
}

/// The map in a variable such as `TERMINAL_DOCKER_ENV`.
fn embedded(text: &str) -> Option<Value> {
    text.starts_with('{').then(|| yaml::parse_collection(text)).flatten()
}

/// As [`is_secret_variable`], but `TERMINAL_SSH_KEY` is the path of a key.
fn holds_secret(name: &str, value: &str) -> bool {
    name != "TERMINAL_SSH_KEY" && is_secret_variable(name, value)
}

/// Whether a bare name marks a secret. In lower case only its last word counts: `token_count`
/// is a setting.
pub(crate) fn names_secret(name: &str) -> bool {
    let lower_case = name.contains(char::is_lowercase);
    is_secret_name(name.rsplit('_').next().filter(|_| lower_case).unwrap_or(name))
}

/// Whether a value in config.yaml is a secret by where it stands.
pub(crate) fn is_secret_at(at: &[&str], text: &str) -> bool {
    match at {
        ["TERMINAL_SSH_KEY"] | ["secrets", "onepassword", "env", _] | [] => false,
        ["terminal", "secret_hosts", _] => false,
        ["mcp_servers", _, "env" | "headers", name] => {
            is_secret_setting(name) || holds_secret(name, text) || is_opaque(text)
        }
        ["mcp_servers", _, "auth"] if text == "oauth" => false,
        ["model", "api"] | ["database", "url"] => true,
        [name] => {
            is_secret_setting(name)
                || names_secret(name)
                || holds_secret("", text) && !is_proxy_name(name)
        }
        [.., leaf] => {
            let by_suffix = ["_api_key", "_token", "_secret", "_password"]
                .iter()
                .any(|suffix| leaf.ends_with(suffix));
            is_secret_setting(leaf)
                || by_suffix
                || url_password(text).is_some() && !is_proxy_name(leaf)
        }
    }
}

/// A value for a message that is written before the snapshot's secrets are known.
pub(crate) fn brief(name: &str, value: &Value) -> String {
    match value {
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
        Value::String(text) if is_secret_name(name) || text.chars().count() > 24 => {
            format!("'{}'", abbreviate(text))
        }
        Value::String(text) => format!("'{}'", text.escape_debug()),
        other => other.to_string(),
    }
}

impl Snapshot {
    /// `value`, which stands at `at`, with `hide` applied to each secret in it.
    pub(crate) fn redact(
        &self,
        at: &[String],
        value: &Value,
        hide: &dyn Fn(&str) -> String,
    ) -> Value {
        self.redact_below(&mut at.iter().map(String::as_str).collect(), value, hide)
    }

    fn redact_below<'t>(
        &self,
        at: &mut Vec<&'t str>,
        value: &'t Value,
        hide: &dyn Fn(&str) -> String,
    ) -> Value {
        match value {
            Value::Array(items) => {
                items.iter().map(|item| self.redact_below(at, item, hide)).collect()
            }
            Value::Object(entries) => {
                let entry = |(name, item): (&'t String, &'t Value)| {
                    at.push(name);
                    let item = self.redact_below(at, item, hide);
                    at.pop();
                    (name.clone(), item)
                };
                entries.iter().map(entry).collect()
            }
            Value::Null | Value::Bool(_) => value.clone(),
            _ => {
                let text = scalar::python_text(value);
                if self.is_secret(at, &text) { hide(&text).into() } else { value.clone() }
            }
        }
    }

    fn is_secret(&self, at: &[&str], text: &str) -> bool {
        let is_template = expand::references(text).any(|found| {
            found.name.is_some() && text.trim_start_matches("Bearer ") == found.written
        });
        if text.is_empty() || is_template {
            return false;
        }
        let is_guarded_variable = |name: &str| {
            self.secrets().is_infrastructure(name, None)
                || self
                    .variables
                    .stack(name)
                    .any(|variable| variable.source == Source::SecretSource)
                || (self.is_granted(name)
                    || is_opaque(text)
                        && !name.starts_with("TERMINAL_")
                        && keys::for_variable(name).is_none())
                    && self.variables.stack(name).any(|variable| variable.source == Source::DotEnv)
        };
        is_secret_at(at, text)
            || url_password(text).is_some()
            || at == ENDPOINT_URL && url_tokens(text).next().is_some()
            || self.masker().mask(text) != text
            || matches!(at, [name] if is_guarded_variable(name))
            || embedded(text)
                .is_some_and(|entries| self.redact(&[], &entries, &abbreviate) != entries)
    }

    /// Whether config.yaml grants a variable to commands.
    pub(crate) fn is_granted(&self, name: &str) -> bool {
        let lists = keys::terminal::GRANT_LISTS.iter().filter_map(|key| self.setting(&key.spec));
        lists.filter_map(Value::as_array).flatten().any(|granted| granted == name)
    }

    /// `value` as the operator sees it.
    pub(crate) fn masked(&self, at: &[String], value: &Value) -> Value {
        self.redact(at, value, &|text| match url_password(text) {
            Some(password)
                if self.masker().mask(&text.replace(password, "***"))
                    == text.replace(password, "***") =>
            {
                text.replace(password, "***")
            }
            _ => abbreviate(text),
        })
    }

    /// The value of the key or variable `name`, masked and short enough for a message.
    pub(crate) fn shown(&self, name: &str, value: &Value) -> String {
        let masked = self.masked(&path::parse(name).unwrap_or_default(), value);
        let text = scalar::text(&masked)
            .unwrap_or_else(|| scalar::spaced_json(&masked))
            .replace('\n', "\\n");
        match text.char_indices().nth(BRIEF_CHARS) {
            Some((end, _)) => format!("{}...", &text[..end]),
            None => text,
        }
    }
}

impl Snapshot {
    pub(super) fn secrets(&self) -> &Secrets {
        self.secrets.get_or_init(|| Secrets::find(self))
    }
}
