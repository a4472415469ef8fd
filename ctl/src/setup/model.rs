//! Choosing, testing and saving a provider and a model.

use std::io::{self, Read};

use anyhow::{Context as _, bail};
use hermes_proto::v1::models_client::ModelsClient;
use hermes_proto::v1::{ModelChoice, ModelRequest, Provider, ProviderListRequest};
use tonic::Code;

use super::menu::{self, Entry};
use super::{Args, Settings};
use crate::connect::Connection;
use crate::context::Context;
use crate::exit::{self, Exit};
use crate::{output, prompt};

/// Holds the key of a server that has no variable of its own; `model.api_key` refers to it.
const CUSTOM_KEY_VARIABLE: &str = "CUSTOM_API_KEY";

/// Cleared when the provider or its address changes.
const OF_THE_OLD_SERVER: [&str; 5] = [
    "model.api_key",
    "model.default_headers",
    "model.base_url",
    "model.api_mode",
    "model.context_length",
];

const MAX_KEY_BYTES: u64 = 16 << 10;

pub struct Chosen {
    pub provider: Provider,
    pub model: String,
    base_url: Option<String>,
    /// The key that is stored for the provider, if any, is used unless there is a new one.
    new_key: Option<String>,
    /// Another provider or address than the configured one.
    moves: bool,
}

pub async fn choose(
    args: &Args,
    asks: bool,
    connection: &Connection,
    settings: &mut Settings,
    cx: &Context,
) -> anyhow::Result<Chosen> {
    let mut client = ModelsClient::new(connection.channel.clone());
    let listed = client.providers(ProviderListRequest { profile: cx.profile() }).await?;
    let provider = provider(args, asks, listed.into_inner().providers).await?;

    let old_url = if provider.current { settings.get("model.base_url").await? } else { None };
    let mut base_url = args.base_url.clone();
    if asks && provider.needs_url && base_url.is_none() {
        base_url = ask_url(old_url.as_deref()).await?;
    }
    if provider.needs_url && base_url.is_none() && !provider.ready {
        return Err(Exit::USAGE.because(format!("provider {} needs --base-url", provider.id)));
    }
    let moves = !provider.current || (base_url.is_some() && base_url != old_url);
    let mut chosen = Chosen { provider, model: String::new(), base_url, new_key: None, moves };
    if args.api_key_stdin {
        chosen.new_key = Some(key_from_stdin().await?);
    } else if asks {
        chosen.new_key = chosen.ask_key().await?;
    }

    chosen.model = match &args.model {
        Some(model) => model.clone(),
        None => loop {
            let models = match client.list(chosen.request(cx)).await {
                Ok(listed) => listed.into_inner().models,
                Err(status) if !asks || exit::is_connection_lost(&status) => {
                    return Err(status.into());
                }
                Err(status) => {
                    output::warning(status.message());
                    if status.code() == Code::Unauthenticated {
                        chosen.new_key = chosen.ask_key().await?;
                        if chosen.new_key.is_some() {
                            continue;
                        }
                    }
                    Vec::new()
                }
            };
            let current = if moves { None } else { client.resolve(chosen.request(cx)).await.ok() };
            break model(asks, models, current.map(|reply| reply.into_inner().model)).await?;
        },
    };

    let request = chosen.request(cx);
    client.resolve(request.clone()).await.context("nothing was saved")?;
    if !args.no_test {
        errln!("Testing {}…", output::safe(&chosen.model));
        if let Err(status) = client.test(request).await {
            let failure = anyhow::Error::from(status);
            if !asks {
                return Err(failure.context("the test call failed, so nothing was saved"));
            }
            output::error(exit::describe(&failure));
            anyhow::ensure!(prompt::confirm("Save it anyway?", false).await?, "nothing was saved");
        }
    }
    Ok(chosen)
}

async fn provider(
    args: &Args,
    asks: bool,
    mut providers: Vec<Provider>,
) -> anyhow::Result<Provider> {
    let current = providers.iter().find(|provider| provider.current).map(|it| it.id.clone());
    let id = match &args.provider {
        Some(id) => id.to_lowercase(),
        None if args.base_url.is_some() => "custom".to_owned(),
        None if asks => {
            let entry = |provider: &Provider| Entry {
                value: provider.id.clone(),
                note: format!("{}{}", provider.name, if provider.ready { " (set up)" } else { "" }),
            };
            errln!("Who serves the model?");
            let entries: Vec<_> = providers.iter().map(entry).collect();
            menu::pick("Provider", &entries, current.as_deref(), false).await?
        }
        None => current.unwrap_or_default(),
    };
    match providers.iter().position(|provider| provider.id == id) {
        Some(index) => Ok(providers.swap_remove(index)),
        None => {
            let known: Vec<_> = providers.into_iter().map(|provider| provider.id).collect();
            Err(Exit::USAGE.because(format!("--provider must be one of: {}", known.join(", "))))
        }
    }
}

async fn model(asks: bool, models: Vec<String>, current: Option<String>) -> anyhow::Result<String> {
    if !asks {
        let offered =
            models.iter().take(50).map(|model| format!("\n  {model}")).collect::<String>();
        return current
            .ok_or_else(|| Exit::USAGE.because(format!("choose a model with --model{offered}")));
    }
    let default = current.or_else(|| models.first().filter(|_| models.len() == 1).cloned());
    let entries: Vec<_> =
        models.into_iter().map(|value| Entry { value, note: String::new() }).collect();
    errln!("\nWhich model?");
    menu::pick("Model", &entries, default.as_deref(), true).await
}

async fn ask_url(current: Option<&str>) -> anyhow::Result<Option<String>> {
    let label = match current {
        Some(url) => format!("Base URL [{url}]: "),
        None => "Base URL, such as http://127.0.0.1:8080/v1: ".to_owned(),
    };
    loop {
        match prompt::line(&label).await? {
            url if url.starts_with("http://") || url.starts_with("https://") => {
                return Ok(Some(url));
            }
            url if url.is_empty() && current.is_some() => return Ok(None),
            _ => errln!("It must start with http:// or https://."),
        }
    }
}

async fn key_from_stdin() -> anyhow::Result<String> {
    let key = if prompt::is_interactive() {
        prompt::hidden("Key (hidden): ").await?
    } else {
        let read =
            tokio::task::spawn_blocking(|| io::read_to_string(io::stdin().take(MAX_KEY_BYTES)));
        read.await?.context("cannot read the key")?
    };
    let key = key.trim_start_matches('\u{feff}').trim();
    if key.is_empty() || key.contains(char::is_whitespace) {
        bail!("standard input must hold the key, and nothing else");
    }
    Ok(key.to_owned())
}

impl Chosen {
    async fn ask_key(&self) -> anyhow::Result<Option<String>> {
        let provider = &self.provider;
        let enter = match (provider.needs_key, provider.ready) {
            (true, false) => "",
            (true, true) => "; Enter keeps the present one",
            (false, _) if self.moves => "; Enter if it needs none",
            (false, _) => "; Enter changes nothing",
        };
        let label =
            format!("{} (hidden{enter}): ", provider.key_variable.as_deref().unwrap_or("API key"));
        loop {
            let key = prompt::hidden(&label).await?;
            if !key.is_empty() || !enter.is_empty() {
                return Ok(Some(key).filter(|key| !key.is_empty()));
            }
        }
    }

    /// It lends no environment: a key that only this shell has would pass the test, and then be
    /// missing for a service.
    fn request(&self, cx: &Context) -> ModelRequest {
        let choice = ModelChoice {
            model: Some(self.model.clone()).filter(|model| !model.is_empty()),
            provider: Some(self.provider.id.clone()),
            base_url: self.base_url.clone(),
            api_key: self.new_key.clone(),
        };
        ModelRequest { profile: cx.profile(), choice: Some(choice), caller: None }
    }

    /// Settings apply one by one, so the old key goes before the address changes and the new key
    /// comes after: a run in between never sends a key to the other's server.
    pub async fn save(&self, settings: &mut Settings) -> anyhow::Result<()> {
        if self.moves {
            for key in OF_THE_OLD_SERVER {
                settings.unset(key).await?;
            }
        }
        settings.set("model.provider", &self.provider.id).await?;
        if let Some(url) = &self.base_url {
            settings.set("model.base_url", url).await?;
        }
        settings.set("model.default", &self.model).await?;
        let Some(key) = &self.new_key else { return Ok(()) };
        match self
            .provider
            .key_variable
            .as_deref()
            .filter(|_| self.base_url.is_none() || self.provider.needs_url)
        {
            Some(variable) => {
                settings.set(variable, key).await?;
                settings.unset("model.api_key").await
            }
            None => {
                settings.set(CUSTOM_KEY_VARIABLE, key).await?;
                settings.set("model.api_key", &format!("${{{CUSTOM_KEY_VARIABLE}}}")).await
            }
        }
    }
}
