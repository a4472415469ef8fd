//! `hermesctl users`: what is kept for users other than the owner.

use hermes_proto::v1::users_client::UsersClient;
use hermes_proto::v1::{User, UserApprovalRequest, UserReference, UserSecretRequest};

use crate::config::read_value;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, field, safe};

#[derive(clap::Args)]
#[command(after_help = "\
USER is a key's user, or KEY:ID for one whom a key forwards. `hermesctl sessions list` shows each
user before the slash.

Examples:
  hermesctl users show alice
  gh auth token | hermesctl users secret set alice GH_TOKEN
  hermesctl users revoke-approval alice 'recursive delete'")]
pub struct Args {
    #[command(subcommand)]
    command: Command,

    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show a user's keys, workspace, secrets' names and `always` approvals
    Show { user: String },
    /// Set or remove a variable that only this user's commands get
    #[command(subcommand)]
    Secret(SecretCommand),
    /// Ask the user about this category of command again
    RevokeApproval { user: String, category: String },
}

#[derive(clap::Subcommand)]
enum SecretCommand {
    /// Read its value from standard input, or from a hidden prompt
    Set { user: String, name: String },
    /// Remove it
    Unset { user: String, name: String },
}

pub async fn run(Args { command, json }: Args, cx: &Context) -> Outcome {
    let connect = async || anyhow::Ok(UsersClient::new(cx.channel().await?));
    let reference = |name| UserReference { profile: cx.profile(), name };
    let (user, done) = match command {
        Command::Show { user } => (connect().await?.get(reference(user)).await?, None),
        Command::Secret(command) => {
            let (user, value, name, verb) = match command {
                SecretCommand::Set { user, name } => {
                    (user, Some(read_value(&name).await?), name, "Set")
                }
                SecretCommand::Unset { user, name } => (user, None, name, "Removed"),
            };
            let done = format!("{verb} {name} for {user}");
            let request = UserSecretRequest { user: Some(reference(user)), name, value };
            (connect().await?.set_secret(request).await?, Some(done))
        }
        Command::RevokeApproval { user, category } => {
            let done = format!("{user} will be asked again about: {category}");
            let request = UserApprovalRequest { user: Some(reference(user)), category };
            (connect().await?.revoke_approval(request).await?, Some(done))
        }
    };
    let user = user.get_ref();
    if done.is_some() && user.keys.is_empty() && !user.name.contains(':') {
        output::warning(format!("no active key is for the user {}", safe(&user.name)));
    }
    output::json_or(json, user, || done.map_or_else(|| details(user), output::success))
}

fn details(user: &User) {
    field("User", safe(&user.name));
    field("Workspace", safe(&user.workspace));
    for (label, names) in
        [("Keys", &user.keys), ("Secrets", &user.secrets), ("Always", &user.approvals)]
    {
        field(
            label,
            if names.is_empty() { "none".into() } else { safe(&names.join(", ")).into_owned() },
        );
    }
}
