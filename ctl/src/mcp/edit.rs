//! `hermesctl mcp add` and `remove`, which edit `mcp_servers`.

use anyhow::bail;
use clap::{ArgGroup, ValueEnum};
use hermes_proto::v1::mcp_client::McpClient;
use hermes_proto::v1::{ConfigGetRequest, ConfigSetRequest, ConfigUnsetRequest};
use serde::Serialize;
use serde_json::{Map, Value};
use tonic::Code;

use crate::config::{Client, read_value};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::{output, prompt};

#[derive(clap::Args)]
#[command(group = ArgGroup::new("place").required(true).args(["url", "command"]))]
pub struct AddArgs {
    /// A name of letters, digits, `-` and `_`
    #[arg(value_parser = new_name)]
    name: String,
    /// The address of a remote server
    #[arg(long)]
    url: Option<String>,
    /// How to reach it; `sse` is the older way
    #[arg(long, value_enum, conflicts_with = "command")]
    transport: Option<Transport>,
    /// `oauth` logs in with a browser; `header` reads a token from standard input or a prompt
    #[arg(long, value_enum, conflicts_with = "command")]
    auth: Option<Auth>,
    /// The program of a local server
    #[arg(long)]
    command: Option<String>,
    /// Variables for the program. A value may be '${NAME}', to keep it in .env
    #[arg(long, value_name = "KEY=VALUE", num_args = 0.., value_parser = variable, conflicts_with = "url")]
    env: Vec<(String, String)>,
    /// Seconds that connecting may take
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    connect_timeout: Option<f64>,
    /// Replace a server of this name
    #[arg(long)]
    force: bool,
    /// The program's arguments. This takes the rest of the line
    #[arg(long, num_args = 0.., allow_hyphen_values = true, conflicts_with = "url")]
    args: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Transport {
    Http,
    Sse,
}

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Auth {
    Oauth,
    Header,
}

#[derive(Serialize)]
struct Entry {
    url: Option<String>,
    transport: Option<Transport>,
    auth: Option<Auth>,
    headers: Option<Map<String, Value>>,
    command: Option<String>,
    args: Option<Vec<String>>,
    env: Option<Map<String, Value>>,
    connect_timeout: Option<f64>,
}

fn new_name(name: &str) -> Result<String, &'static str> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_'));
    (is_plain && !name.is_empty()).then(|| name.to_owned()).ok_or("use letters, digits, - and _")
}

fn variable(pair: &str) -> Result<(String, String), &'static str> {
    let pair = pair.split_once('=').filter(|(name, _)| !name.is_empty());
    pair.map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write it as KEY=VALUE")
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text.parse::<f64>().ok().filter(|it| *it > 0.0 && *it <= 86_400.0);
    seconds.ok_or("give a number above 0, up to 86400")
}

fn key_of(name: &str) -> String {
    format!("mcp_servers.{}", name.replace('\\', "\\\\").replace('.', "\\."))
}

pub async fn add(args: AddArgs, cx: &Context) -> Outcome {
    let AddArgs { name, url, transport, auth, command, env, connect_timeout, force, args } = args;
    if url
        .as_ref()
        .is_some_and(|url| !["http://", "https://", "${"].iter().any(|it| url.starts_with(it)))
    {
        return Err(Exit::USAGE.because("--url must start with http:// or https://"));
    }
    let mut config = Client::connect(cx).await?;
    let replaces = exists(&mut config, &name).await?;
    if replaces && !force {
        bail!("there is an MCP server named {name} already; add --force to replace it");
    }
    let mut headers = None;
    if auth == Some(Auth::Header) {
        let variable = format!("MCP_{}_API_KEY", name.to_ascii_uppercase().replace('-', "_"));
        let token = read_value(&variable).await?;
        set(&mut config, &variable, token.trim().trim_start_matches("Bearer ").to_owned()).await?;
        let header = ("Authorization".to_owned(), format!("Bearer ${{{variable}}}").into());
        headers = Some(Map::from_iter([header]));
    }
    // Scripts for Python Hermes may write `--args -- -y PACKAGE`.
    let args = args.strip_prefix(&["--".to_owned()]).unwrap_or(&args).to_vec();
    let env = Map::from_iter(env.into_iter().map(|(name, value)| (name, value.into())));
    let mut entry = serde_json::to_value(Entry {
        transport: transport.filter(|transport| *transport == Transport::Sse),
        auth: auth.filter(|auth| *auth == Auth::Oauth),
        args: Some(args).filter(|args| !args.is_empty()),
        env: Some(env).filter(|env| !env.is_empty()),
        url,
        headers,
        command,
        connect_timeout,
    })?;
    if let Some(fields) = entry.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    // The new entry may name another server, which must not get the old one's tokens.
    if replaces {
        forget_login(&name, cx).await?;
    }
    set(&mut config, &key_of(&name), entry.to_string()).await?;
    output::success(format_args!("Added the MCP server {name}"));
    if auth == Some(Auth::Oauth) {
        if !prompt::is_interactive() {
            outln!("Next, log in: hermesctl{} mcp login {name}", cx.flags());
            return Ok(Exit::SUCCESS);
        }
        super::login::run(&name, cx).await?;
    }
    // The entry stays, as a server may be added before it runs.
    super::server::report(&super::server::probe(&name, cx).await?, output::warning);
    Ok(Exit::SUCCESS)
}

pub async fn remove(name: &str, cx: &Context) -> Outcome {
    let mut config = Client::connect(cx).await?;
    if !exists(&mut config, name).await? {
        bail!("there is no MCP server named {name:?}; `hermesctl mcp list` shows them");
    }
    let request =
        ConfigUnsetRequest { scope: Some(config.scope()), key: key_of(name), dry_run: false };
    config.rpc.unset(request).await?.get_ref().warnings.iter().for_each(output::warning);
    let login = if forget_login(name, cx).await? { " and its login" } else { "" };
    output::success(format_args!("Removed the MCP server {name}{login}"));
    Ok(Exit::SUCCESS)
}

async fn exists(config: &mut Client, name: &str) -> anyhow::Result<bool> {
    let request =
        ConfigGetRequest { scope: Some(config.scope()), key: key_of(name), reveal: false };
    match config.rpc.get(request).await {
        Err(status) if status.code() == Code::NotFound => Ok(false),
        found => Ok(found.map(|_| true)?),
    }
}

async fn set(config: &mut Client, key: &str, value: String) -> anyhow::Result<()> {
    let (scope, key) = (Some(config.scope()), key.to_owned());
    let request = ConfigSetRequest { scope, key, value, force: true, ..<_>::default() };
    config.rpc.set(request).await?.get_ref().warnings.iter().for_each(output::warning);
    Ok(())
}

async fn forget_login(name: &str, cx: &Context) -> anyhow::Result<bool> {
    let mut client = McpClient::new(cx.channel().await?);
    Ok(client.logout(super::server::reference(name, cx)).await?.get_ref().was_logged_in)
}
