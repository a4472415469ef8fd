//! `hermesctl keys`: API keys, each with a user and a policy.

mod render;
mod settings;

use hermes_proto::MAX_MESSAGE_BYTES;
use hermes_proto::v1::keys_client::KeysClient;
use hermes_proto::v1::{
    KeyCreateRequest, KeyIssued, KeyListRequest, KeyReference, KeyRotateRequest, KeySettings,
    KeyUpdateRequest,
};

use self::settings::{Settings, parse_duration};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

const CLEARED: [&str; 8] =
    ["toolsets", "models", "grants", "deliver", "budget", "max-runs", "rate", "expires"];

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  key=$(hermesctl keys create ci --budget-usd 20 --per day --expires 90d)
  hermesctl keys create alice-laptop --user alice --scopes run,read,approve
  hermesctl keys update ci --max-runs 4 --clear expires
  hermesctl keys rotate ci --overlap 1h
  hermesctl keys revoke ci")]
pub struct Args {
    #[command(subcommand)]
    command: Command,

    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a key and print it, once
    Create {
        name: String,
        /// Whose runs, sessions, memory and workspace it reaches [default: NAME]
        #[arg(long)]
        user: Option<String>,
        /// Act for the user that Open WebUI names in each request
        #[arg(long, conflicts_with = "user")]
        forwards_users: bool,
        #[command(flatten)]
        settings: Settings,
    },
    /// List the keys
    #[command(visible_alias = "ls")]
    List {
        /// Also those that were revoked
        #[arg(short, long)]
        all: bool,
    },
    /// Show a key's user and policy
    Show { name: String },
    /// Change a key's policy, for the runs that start from now on
    Update {
        name: String,
        #[command(flatten)]
        settings: Settings,
        /// Take these limits off
        #[arg(long, value_name = "WHAT", value_delimiter = ',', value_parser = CLEARED)]
        clear: Vec<String>,
    },
    /// Replace a key's text and print the new one, once
    Rotate {
        name: String,
        /// How long the old text goes on working; 0 ends it at once
        #[arg(long, value_name = "TIME", default_value = "24h", value_parser = parse_duration)]
        overlap: u64,
    },
    /// End a key for good, with its open streams, live runs and background jobs
    Revoke { name: String },
}

pub async fn run(Args { command, json }: Args, cx: &Context) -> Outcome {
    let connect = async || {
        anyhow::Ok(
            KeysClient::new(cx.channel().await?).max_decoding_message_size(MAX_MESSAGE_BYTES),
        )
    };
    let reference = |name| KeyReference { profile: cx.profile(), name };
    match command {
        Command::Create { name, user, forwards_users, settings } => {
            let (key, settings) = (Some(reference(name)), Some(settings.into()));
            let request = KeyCreateRequest { key, user, forwards_users, settings };
            issued(connect().await?.create(request).await?.get_ref(), json)
        }
        Command::List { all } => {
            let request = KeyListRequest { profile: cx.profile() };
            let mut keys = connect().await?.list(request).await?.into_inner().keys;
            keys.retain(|key| all || key.revoked_at.is_none());
            output::json_or(json, &keys, || render::table(&keys))
        }
        Command::Show { name } => {
            let key = connect().await?.get(reference(name)).await?.into_inner();
            output::json_or(json, &key, || render::details(&key))
        }
        Command::Update { name, settings, clear } => {
            let settings = KeySettings::from(settings);
            if settings == KeySettings::default() && clear.is_empty() {
                return Err(Exit::USAGE.because("say what to change; see `keys update --help`"));
            }
            let (key, settings) = (Some(reference(name)), Some(settings));
            let request = KeyUpdateRequest { key, settings, clear };
            let key = connect().await?.update(request).await?.into_inner();
            key.warnings.iter().for_each(output::warning);
            output::json_or(json, &key, || render::details(&key))
        }
        Command::Rotate { name, overlap } => {
            let request = KeyRotateRequest { key: Some(reference(name)), overlap_seconds: overlap };
            issued(connect().await?.rotate(request).await?.get_ref(), json)
        }
        Command::Revoke { name } => {
            let key = connect().await?.revoke(reference(name)).await?.into_inner();
            output::json_or(json, &key, || output::success(format_args!("Revoked {}", key.name)))
        }
    }
}

/// Stdout has the key alone, so that a script can take it.
fn issued(issued: &KeyIssued, json: bool) -> Outcome {
    issued.warnings.iter().for_each(output::warning);
    output::json_or(json, issued, || {
        outln!("{}", issued.secret);
        if output::is_terminal() {
            errln!("Copy it now: hermesd keeps only its hash.");
        }
        if let Some(end) = issued.key.as_ref().and_then(|key| key.overlap_ends_at) {
            errln!("The old key works until {}.", output::time::local(end));
        }
    })
}
