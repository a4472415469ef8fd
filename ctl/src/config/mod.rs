//! `hermesctl config`, and its neighbours `env`, `profile` and `doctor`.

mod change;
mod client;
pub mod doctor;
mod edit;
pub mod env;
mod history;
pub mod profile;
mod read;

use tonic::{Code, Status};

pub use self::change::read_value;
use self::change::usage;
pub use self::client::Client;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, Tone};

#[derive(clap::Args)]
#[command(after_help = "\
A KEY with a dot goes to config.yaml. Secrets and API_SERVER_* variables go to .env.
Every change applies at once.

Examples:
  hermesctl config set terminal.timeout 60
  hermesctl config set OPENROUTER_API_KEY --stdin
  hermesctl config set --append terminal.env_passthrough GITHUB_TOKEN
  hermesctl config explain terminal.timeout
  hermesctl config undo")]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the settings in force, masked [default]
    Show {
        /// Also the keys that are at their defaults
        #[arg(long)]
        all: bool,
    },
    /// Print the value in force
    #[command(override_usage = "hermesctl config get [OPTIONS] <KEY>")]
    Get {
        key: Option<String>,
        /// Print a secret whole on a terminal too
        #[arg(long)]
        reveal: bool,
    },
    /// Set a key in config.yaml or a variable in .env
    #[command(override_usage = "hermesctl config set [OPTIONS] <KEY> <VALUE|--stdin>")]
    Set(change::SetArgs),
    /// Remove a key or a variable
    #[command(override_usage = "hermesctl config unset [OPTIONS] <KEY>")]
    Unset {
        key: Option<String>,
        /// Show what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Show each layer's value for a key, and which one wins
    Explain { key: String },
    /// Report errors and drift; exits 1 on an error
    Check,
    /// Edit config.yaml in $EDITOR; it is checked before it applies
    Edit,
    /// List the recent changes, newest first
    History {
        /// The most changes to list
        #[arg(short = 'n', long, default_value_t = 20)]
        limit: usize,
    },
    /// Take back the last change, or the one with this id
    Undo {
        id: Option<u64>,
        /// Show what would change, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Print the path of config.yaml
    Path,
    /// Print the path of .env
    EnvPath,
    /// Print a JSON Schema of config.yaml, for editors
    Schema,
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    let json = args.json;
    let outcome = match args.command.unwrap_or(Command::Show { all: false }) {
        Command::Get { key: None, .. } => usage("get [--json] [--reveal] KEY"),
        Command::Unset { key: None, .. } => usage("unset KEY"),
        Command::Get { key: Some(key), reveal } => read::get(key, reveal, json, cx).await,
        Command::Unset { key: Some(key), dry_run } => change::unset(key, dry_run, json, cx).await,
        Command::Set(args) => change::set(args, json, cx).await,
        Command::Show { all } => read::show(all, json, cx).await,
        Command::Explain { key } => read::explain(key, json, cx).await,
        Command::Check => doctor::check(json, cx).await,
        Command::Edit => edit::run(json, cx).await,
        Command::History { limit } => history::list(limit, json, cx).await,
        Command::Undo { id, dry_run } => history::undo(id, dry_run, json, cx).await,
        Command::Path => read::path(|paths| paths.config_file, json, cx).await,
        Command::EnvPath => read::path(|paths| paths.env_file, json, cx).await,
        Command::Schema => read::schema(cx).await,
    };
    outcome.or_else(report)
}

/// Prints a refusal as `hermes config` does.
fn report(error: anyhow::Error) -> Outcome {
    match error
        .downcast_ref::<Status>()
        .map(|status| (status.code(), output::safe(status.message())))
    {
        Some((Code::NotFound, message)) if message.starts_with("Config key") => errln!("{message}"),
        Some((Code::InvalidArgument | Code::FailedPrecondition, message)) => {
            errln!("{} {message}", output::paint_stderr(Tone::Bad, "✗"))
        }
        _ => return Err(error),
    }
    Ok(Exit::FAILURE)
}
