//! `hermesctl profile`: separate homes under one daemon.

use hermes_proto::v1::profiles_client::ProfilesClient;
use hermes_proto::v1::{
    ProfileCreateRequest, ProfileListRequest, ProfileReference, ProfileSummary,
};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, Table, safe};
use crate::prompt;

#[derive(clap::Args)]
#[command(after_help = "\
A profile has its own settings, keys, skills, memory and runs.

Examples:
  hermesctl profile create work --clone
  hermesctl -p work config set API_SERVER_PORT 8643
  hermesctl profile use work")]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the profiles; ◆ marks the active one [default]
    #[command(visible_alias = "ls")]
    List,
    /// Make a profile
    Create {
        name: String,
        /// Copy the current profile's settings, skills and memory, but not its API port and key
        #[arg(long)]
        clone: bool,
        /// Copy this profile instead
        #[arg(long, value_name = "NAME")]
        clone_from: Option<String>,
    },
    /// Choose the profile that is meant without -p
    Use { name: String },
    /// Delete a profile with all its files and runs
    Delete {
        name: String,
        /// Do not ask first
        #[arg(short, long)]
        yes: bool,
    },
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    let mut client = ProfilesClient::new(cx.channel().await?);
    match args.command.unwrap_or(Command::List) {
        Command::List => {
            let profiles = client.list(ProfileListRequest {}).await?.into_inner().profiles;
            output::json_or(args.json, &profiles, || list(&profiles))
        }
        Command::Create { name, clone, clone_from } => {
            let clone_from = clone_from.or_else(|| clone.then(|| cx.profile()));
            let cloned = clone_from.is_some();
            let profile =
                client.create(ProfileCreateRequest { name, clone_from }).await?.into_inner();
            output::json_or(args.json, &profile, || {
                outln!("Profile '{}' created at {}", profile.name, safe(&profile.home));
                if cloned {
                    errln!(
                        "To serve the API from it, set its own API_SERVER_PORT and API_SERVER_KEY."
                    );
                }
            })
        }
        Command::Use { name } => {
            let profile = client.r#use(ProfileReference { name }).await?.into_inner();
            output::json_or(args.json, &profile, || outln!("Switched to: {}", profile.name))
        }
        Command::Delete { name, yes } => {
            if !yes && !prompt::is_interactive() {
                return Err(Exit::FAILURE.because(
                    "this deletes the profile's files and runs; pass --yes if you mean it",
                ));
            } else if !yes
                && !prompt::confirm(
                    &format!("Delete '{}' with all its files and runs?", safe(&name)),
                    false,
                )
                .await?
            {
                return Ok(Exit::FAILURE);
            }
            let profile = client.delete(ProfileReference { name }).await?.into_inner();
            output::json_or(args.json, &profile, || {
                output::success(format_args!("Deleted the profile '{}'", profile.name))
            })
        }
    }
}

fn list(profiles: &[ProfileSummary]) {
    let mut table = Table::new(["", "PROFILE", "MODEL", "API PORT", "HOME"]);
    for profile in profiles {
        let port = profile.api_port.map_or("—".to_owned(), |port| port.to_string());
        table.row([
            if profile.active { "◆" } else { "" },
            &profile.name,
            profile.model.as_deref().unwrap_or("—"),
            &port,
            &profile.home,
        ]);
    }
    table.print();
    profiles.iter().filter_map(|profile| profile.problem.as_ref()).for_each(output::warning);
}
