//! Which provider is meant, at which address, with which key.
//!
//! A key is paired only with the address that it was written beside, or with its provider's own.

use hermes_config::Snapshot;
use hermes_config::keys::model as keys;
use hermes_config::keys::provider::ProviderEntry;
use hermes_secret::Secret;
use url::Url;

use super::entry::{self, Named, filled, slug};
use super::logins::login_alternative;
use super::pool;
use super::table::{self, CUSTOM_ALIASES, PROVIDERS, Provider};
use crate::error::ModelError;
use crate::keys::Key;

pub(super) const NO_MODEL: &str = "no model is set; run `hermesctl setup`, or `hermesctl config set model.default MODEL` \
    and `hermesctl config set OPENROUTER_API_KEY KEY`. For a server of your own, set `model.provider custom` \
    and `model.base_url URL` in place of the key";

type Result<T> = std::result::Result<T, ModelError>;

/// A key, or a command that prints one.
pub(super) enum Credential {
    Key(Key),
    /// The secret is the command.
    Command(Key),
}

impl Credential {
    pub fn of_entry(
        snapshot: &Snapshot,
        entry: &ProviderEntry,
        owner: &str,
    ) -> Result<Option<Self>> {
        if let Some(command) = &entry.key_command {
            return Ok(Key::new(command, format!("the key_command of {owner}")).map(Self::Command));
        } else if let Some(key) = &entry.api_key {
            return Ok(Key::new(key.expose(), format!("the api_key of {owner}")).map(Self::Key));
        }
        let Some(variable) = entry.key_env.clone() else { return Ok(None) };
        let key = snapshot.var(&variable).and_then(|value| Key::new(value, &variable));
        // A key pasted here by mistake must not be repeated.
        let is_name = keys::is_variable_name(&variable);
        let shown = if is_name { &variable } else { "the variable that key_env names" };
        let missing = || unusable(format!("{owner} has no key; add {shown} to .env"));
        key.map(|key| Some(Self::Key(key))).ok_or_else(missing)
    }

    fn of_model_section(snapshot: &Snapshot) -> Option<Self> {
        let command = snapshot.get(&keys::KEY_COMMAND);
        let command = command.and_then(|command| Key::new(&command, "model.key_command"));
        let key = || Key::new(snapshot.get(&keys::API_KEY)?.expose(), "model.api_key");
        command.map(Self::Command).or_else(|| key().map(Self::Key))
    }
}

impl Key {
    pub(super) fn new(value: &str, source: impl Into<String>) -> Option<Self> {
        Some(Self { secret: Secret::new(filled(value)?), source: source.into() })
    }

    fn of_provider(snapshot: &Snapshot, provider: &Provider) -> Option<Self> {
        provider.key_variables.iter().find_map(|&variable| {
            Self::new(snapshot.var(variable).filter(|key| provider.owns(variable, key))?, variable)
        })
    }
}

/// What a request or a fallback entry asks for.
pub(super) struct Requested {
    pub provider: Option<String>,
    pub base_url: Option<String>,
    pub key: Option<Credential>,
    /// Whether the `model` section's address applies when it is about the same provider.
    pub inherits: bool,
}

pub(super) struct Endpoint {
    pub name: String,
    /// The known provider that was named, or whose address this is.
    pub provider: Option<&'static Provider>,
    pub entry: ProviderEntry,
    pub url: Url,
    pub key: Option<Credential>,
    /// The provider whose `credential_pools` entry may be used here.
    pub pool: Option<String>,
    /// This is the endpoint that the `model` section describes.
    pub is_configured: bool,
}

/// A provider by name: a known one, one of the user's, both, or plain `custom`.
struct Identity {
    name: String,
    provider: Option<&'static Provider>,
    entry: Option<ProviderEntry>,
}

impl Endpoint {
    pub fn find(snapshot: &Snapshot, requested: Requested) -> Result<Self> {
        let named = entry::named(snapshot);
        let section_url = snapshot.get(&keys::BASE_URL).and_then(filled);
        let configured =
            identify(snapshot, &named, &snapshot.get(&keys::PROVIDER), section_url.as_deref());
        let configured_name = configured.as_ref().ok().map(|identity| identity.name.clone());
        let identity = match (&requested.provider, &requested.base_url) {
            (None, None) => configured?,
            (Some(name), None) if slug(name) == "auto" => configured?,
            (name, url) => {
                identify(snapshot, &named, name.as_deref().unwrap_or("custom"), url.as_deref())?
            }
        };
        let is_custom = identity.name == "custom";
        let same_provider = configured_name.as_ref() == Some(&identity.name);

        let given_url = requested.base_url.map(|url| parse_url(&url, "base_url")).transpose()?;
        let inherits = same_provider && (requested.inherits || is_custom);
        let section_url =
            section_url.filter(|_| inherits).map(|url| parse_url(&url, "model.base_url"));
        let section_url = section_url.transpose()?;
        // A URL that is left over from another provider takes its key out of use with it.
        let left_over = section_url.as_ref().is_some_and(|url| identity.is_not_at(url));
        let usual_url =
            identity.usual_url(snapshot, section_url.filter(|_| !left_over), &requested.key);
        let (url, is_usual) = match given_url {
            Some(url) => {
                let is_usual = usual_url.is_ok_and(|usual| usual.origin() == url.origin());
                (url, is_usual)
            }
            None => (usual_url?, true),
        };

        let is_configured = same_provider && is_usual;
        let Identity { name, provider, mut entry } = identity;
        let mut own_pool = (provider.is_none() && is_usual).then(|| name.clone());
        if is_custom && entry.is_none() {
            let at_url = |named: &&Named| {
                named.entry.base_url.clone().is_some_and(|own| same_url(&own, &url))
            };
            let found = named.iter().find(at_url);
            entry = found.map(|named| named.entry.clone());
            own_pool = found.map(|named| format!("custom:{}", named.slug)).or(own_pool);
        } else if !is_usual {
            entry = None;
        }
        let entry = entry.unwrap_or_default();
        let (is_given, mut key) = (requested.key.is_some(), requested.key);
        if key.is_none() && is_configured && !left_over {
            key = Credential::of_model_section(snapshot);
        }
        if key.is_none() {
            key = Credential::of_entry(snapshot, &entry, &format!("provider {name}"))?;
        }
        let keyholder = keyholder(snapshot, provider, &entry, &url);
        // A pool goes wherever its provider's key variable may, unless an entry has its own key.
        let known_pool = keyholder.filter(|_| provider.is_some() || key.is_none());
        let mut pools = own_pool.into_iter().chain(known_pool.map(|it| it.name().to_owned()));
        let pool = pools.find(|name| !is_given && !pool::listed(snapshot, name).is_empty());
        let key = key.or_else(|| Key::of_provider(snapshot, keyholder?).map(Credential::Key));
        let has_key = key.is_some() || pool.is_some();
        if let Some(provider) = keyholder.filter(|provider| !has_key && provider.needs_key()) {
            let variable = provider.key_variables[0];
            return Err(unusable(format!(
                "provider {name} has no key; run `hermesctl config set {variable} KEY`, or `hermesctl setup`"
            )));
        }
        let at_url = Provider::at(&url).filter(|owner| owner.outranks(provider));
        Ok(Self { name, provider: at_url.or(provider), entry, url, key, pool, is_configured })
    }
}

impl Identity {
    fn own_url(&self) -> Option<String> {
        self.entry.as_ref()?.base_url.clone()
    }

    /// Whether `url` is plainly some other provider's.
    fn is_not_at(&self, url: &Url) -> bool {
        match (self.own_url(), self.provider) {
            (Some(own), _) if self.name != "custom" => !same_url(&own, url),
            (_, Some(own)) => Provider::at(url)
                .is_some_and(|owner| owner.name() != own.name() && owner.outranks(Some(own))),
            _ => false,
        }
    }

    fn usual_url(
        &self,
        snapshot: &Snapshot,
        section: Option<Url>,
        key: &Option<Credential>,
    ) -> Result<Url> {
        let name = &self.name;
        let variable = self.provider.map_or("CUSTOM_BASE_URL", |provider| provider.url_variable);
        if let Some(url) = section {
            return Ok(url);
        }
        if let Some(url) = self.own_url() {
            return parse_url(&url, &format!("the base_url of provider {name}"));
        }
        let has_variable = self.provider.is_some() || name == "custom";
        if let Some(url) = snapshot.var(variable).and_then(filled).filter(|_| has_variable) {
            return parse_url(&url, variable);
        }
        match self.provider.filter(|provider| !provider.base_url.is_empty()) {
            Some(provider) => {
                let own = Key::of_provider(snapshot, provider);
                let given = match key {
                    Some(Credential::Key(key)) => Some(key),
                    _ => None,
                };
                let key = given.or(own.as_ref()).map_or("", |key| key.secret.expose());
                parse_url(provider.default_url(key), name)
            }
            None => Err(unusable(format!(
                "provider {name} has no address; run `hermesctl config set model.base_url URL`"
            ))),
        }
    }
}

fn identify(
    snapshot: &Snapshot,
    named: &[Named],
    name: &str,
    url: Option<&str>,
) -> Result<Identity> {
    let name = slug(name);
    let find = |name: &str| named.iter().find(|named| named.is_called(name));
    let own = find(name.strip_prefix("custom:").unwrap_or(&name));
    let is_users_own = !table::is_reserved(&name) && own.is_some_and(|own| own.has_url());
    let (name, provider, entry) = if name.is_empty() || name == "auto" {
        return identify(snapshot, named, automatic(snapshot, named, url)?, url);
    } else if let Some(provider) = Provider::named(&name).filter(|_| !is_users_own) {
        (provider.name().to_owned(), Some(provider), own.or_else(|| find(provider.name())))
    } else if let Some(own) = own.filter(|own| own.slug != "custom" && own.has_url()) {
        (format!("custom:{}", own.slug), None, Some(own))
    } else if CUSTOM_ALIASES.contains(&name.as_str()) {
        // An entry's key stays with the entry's own address.
        let elsewhere = |own: &Named| url.is_some() && own.has_url();
        ("custom".to_owned(), None, own.filter(|own| !elsewhere(own)))
    } else if own.is_some() && table::unsupported(&name).is_none() {
        return Err(unusable(format!("provider {name} has no base_url; add one to its entry")));
    } else {
        return Err(unknown(&name));
    };
    let entry = entry.map(|named| named.entry.clone());
    if entry.as_ref().is_some_and(|entry| entry.enabled == Some(false)) {
        return Err(unusable(format!("provider {name} is disabled; set its `enabled` to true")));
    }
    Ok(Identity { name, provider, entry })
}

pub(super) fn check_name(snapshot: &Snapshot, name: &str) -> Result<()> {
    let name = slug(name);
    let entry_name = name.strip_prefix("custom:").unwrap_or(&name);
    let is_known = name == "auto"
        || Provider::named(&name).is_some()
        || CUSTOM_ALIASES.contains(&name.as_str())
        || entry::named(snapshot).iter().any(|named| named.is_called(entry_name));
    if is_known { Ok(()) } else { Err(unknown(&name)) }
}

fn automatic(snapshot: &Snapshot, named: &[Named], url: Option<&str>) -> Result<&'static str> {
    let enabled = |provider: &&Provider| {
        let entry = named.iter().find(|named| named.slug == provider.name());
        entry.is_none_or(|named| named.entry.enabled != Some(false))
    };
    let has_key = |provider: &&Provider| {
        Key::of_provider(snapshot, provider).is_some()
            || !pool::listed(snapshot, provider.name()).is_empty()
    };
    let has_own_key = snapshot.is_set(&keys::API_KEY) || snapshot.is_set(&keys::KEY_COMMAND);
    // HF_TOKEN is mostly there for downloads, and is no wish to send conversations anywhere.
    let candidates = PROVIDERS.iter().filter(|provider| provider.name() != "huggingface");
    let first = candidates.filter(enabled).find(has_key);
    let owner = url.map(|url| Url::parse(url).ok().and_then(|url| Provider::at(&url)));
    let owner = owner.map(|owner| owner.filter(|owner| owner.is_reserved()));
    let has_custom_url = snapshot.var("CUSTOM_BASE_URL").is_some();
    match owner {
        Some(None) => Ok("custom"),
        Some(Some(owner)) if has_key(&owner) || has_own_key => Ok(owner.name()),
        Some(Some(owner)) => Ok(first.unwrap_or(owner).name()),
        None if has_custom_url && !first.is_some_and(Provider::is_reserved) => Ok("custom"),
        None => first.map(Provider::name).ok_or_else(|| match snapshot.get(&keys::DEFAULT).and_then(filled) {
            None => unusable(NO_MODEL),
            Some(_) => unusable(
                "no provider key is set; run `hermesctl setup`, or `hermesctl config set OPENROUTER_API_KEY KEY`",
            ),
        }),
    }
}

/// The known provider whose key variables may be sent to `url`.
fn keyholder(
    snapshot: &Snapshot,
    named: Option<&'static Provider>,
    entry: &ProviderEntry,
    url: &Url,
) -> Option<&'static Provider> {
    let owner = Provider::at(url);
    if owner.is_some_and(Provider::is_reserved) {
        return owner;
    }
    // Python Hermes writes `provider: openrouter` by default, so beside some other address that
    // name is no sign that OpenRouter's key was meant to go there.
    let named = named.filter(|provider| {
        let own = [snapshot.var(provider.url_variable).map(str::to_owned), entry.base_url.clone()];
        provider.name() != "openrouter" || own.iter().flatten().any(|own| same_url(own, url))
    });
    named.or(owner.filter(|owner| Key::of_provider(snapshot, owner).is_some()))
}

fn same_url(text: &str, url: &Url) -> bool {
    let trimmed = |url: &Url| url.as_str().trim_end_matches('/').to_owned();
    parse_url(text, "").is_ok_and(|parsed| trimmed(&parsed) == trimmed(url))
}

fn parse_url(text: &str, source: &str) -> Result<Url> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or_else(|| {
        unusable(format!("{source} is not a URL; write it like https://example.com/v1"))
    })?;
    // Python Hermes stores the address of Google's own API; the OpenAI-style one is below it.
    let is_gemini = Provider::at(&url).is_some_and(|provider| provider.name() == "gemini");
    if is_gemini && url.path().trim_end_matches('/') == "/v1beta" {
        url.set_path("/v1beta/openai");
    }
    Ok(url)
}

fn unknown(name: &str) -> ModelError {
    let name: String = name.escape_debug().take(80).collect();
    unusable(match table::unsupported(&name) {
        Some(need) => format!(
            "provider {name} is not supported, because it needs {need}; {}",
            login_alternative(&name)
                .unwrap_or("choose one that takes an API key with `hermesctl setup`")
        ),
        None => {
            let known: Vec<_> = PROVIDERS.iter().map(Provider::name).collect();
            format!(
                "provider {name} is unknown; use custom, an entry of `providers`, or one of {}",
                known.join(", ")
            )
        }
    })
}

pub(super) fn unusable(text: impl Into<String>) -> ModelError {
    ModelError::NotConfigured(text.into())
}
