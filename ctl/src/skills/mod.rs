//! `hermesctl skills`.

mod detail;
mod install;
mod source;

use std::io::{self, IsTerminal};

use hermes_proto::MAX_MESSAGE_BYTES;
use hermes_proto::v1::skills_client::SkillsClient;
use hermes_proto::v1::{
    SkillList, SkillListRequest, SkillRequest, SkillRequirement, SkillVariableRequest,
};

use self::detail::{print_detail, tone};
use crate::connect::Channel;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, Table, Tone, safe};
use crate::prompt;

const EXAMPLES: &str = "\
Examples:
  hermesctl skills list
  hermesctl skills install https://git.example.com/team/skills.git --path media/gif-search
  hermesctl skills show gif-search
  hermesctl skills setup gif-search    Enter the keys that it needs
  hermesctl skills trust gif-search    Allow what it declares";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List skills, whether each is ready, and any that are broken
    #[command(visible_alias = "ls")]
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what a skill needs, and what it has; never a secret's value
    Show {
        /// The skill's name or path
        name: String,
        /// Print JSON, with the whole SKILL.md
        #[arg(long)]
        json: bool,
    },
    /// Copy a skill from a git URL or a folder. It is granted nothing until you trust it
    Install(install::InstallArgs),
    /// Show what a skill asks for, and its instructions, without installing it
    Inspect(install::InspectArgs),
    /// Delete a skill's directory
    #[command(visible_alias = "uninstall", alias = "rm")]
    Remove(install::RemoveArgs),
    /// Ask without echo for a skill's missing variables, and save them in .env
    ///
    /// An empty answer skips one. Without a terminal, one value is read from each line of standard
    /// input. Exits with 1 if the skill still lacks something that it requires.
    Setup {
        /// The skill's name or path
        name: String,
    },
    /// Let a skill have the variables and files that it declares, if it was installed or the agent wrote it
    Trust {
        /// The skill's name or path
        name: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

/// A list of many thousands of skills is larger than gRPC's default limit.
pub fn client(channel: Channel) -> SkillsClient<Channel> {
    SkillsClient::new(channel).max_decoding_message_size(MAX_MESSAGE_BYTES)
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    let mut client = client(cx.channel().await?);
    let profile = cx.profile();
    match args.command {
        Command::List { json } => {
            let list = client.list(SkillListRequest { profile }).await?.into_inner();
            if json { output::json(&list)? } else { print_list(&list) }
        }
        Command::Show { name, json } => {
            let detail = client.show(SkillRequest { profile, name }).await?.into_inner();
            if json { output::json(&detail)? } else { print_detail(&detail) }
        }
        Command::Install(args) => return install::install(args, client, profile).await,
        Command::Inspect(args) => return install::inspect(args, client, profile).await,
        Command::Remove(args) => return install::remove(args, client, profile).await,
        Command::Setup { name } => return setup(&mut client, SkillRequest { profile, name }).await,
        Command::Trust { name, json } => {
            let trust = client.trust(SkillRequest { profile, name }).await?.into_inner();
            if json {
                output::json(&trust)?;
            } else if trust.trusted.is_empty() {
                output::success(format_args!("{} is already trusted", trust.name));
            } else {
                output::success(format_args!(
                    "Sessions that load {} from now on may use {}",
                    trust.name,
                    trust.trusted.join(", ")
                ));
            }
        }
    }
    Ok(Exit::SUCCESS)
}

fn print_list(list: &SkillList) {
    if list.skills.is_empty() {
        outln!("No skills. Add one as {}/NAME/SKILL.md.", safe(&list.directory));
    } else {
        let mut table = Table::new(["NAME", "CATEGORY", "STATUS", "DESCRIPTION"]);
        for skill in &list.skills {
            let category = if skill.category.is_empty() { "-" } else { &skill.category };
            table.toned_row([
                (Tone::Plain, &*skill.name),
                (Tone::Plain, category),
                (tone(&skill.status), &skill.status),
                (Tone::Plain, &skill.description),
            ]);
        }
        table.print();
    }
    for skill in &list.skills {
        for problem in &skill.problems {
            output::warning(format_args!("{}: {problem}", skill.path));
        }
    }
    for broken in &list.broken {
        output::warning(format_args!("{} is not loaded: {}", broken.path, broken.problem));
    }
}

async fn setup(client: &mut SkillsClient<Channel>, skill: SkillRequest) -> Outcome {
    let mut detail = client.show(skill.clone()).await?.into_inner();
    for variable in detail.variables.clone().into_iter().filter(|it| it.status == "missing") {
        let value = ask(&variable).await?;
        if value.is_empty() {
            errln!("Skipped {}.", safe(&variable.name));
            continue;
        }
        let SkillRequest { profile, name } = skill.clone();
        let request =
            SkillVariableRequest { profile, name, variable: variable.name.clone(), value };
        detail = client.set_variable(request).await?.into_inner();
        output::success(format_args!("Saved {} in .env", variable.name));
    }
    if detail.variables.iter().chain(&detail.files).any(|it| !it.optional && it.status != "present")
    {
        return Err(
            Exit::FAILURE.because(format!("{} is not ready. {}", skill.name, detail.setup_note))
        );
    }
    output::success(format_args!("{} has everything that it requires", skill.name));
    Ok(Exit::SUCCESS)
}

async fn ask(variable: &SkillRequirement) -> anyhow::Result<String> {
    if !io::stdin().is_terminal() {
        let line = tokio::task::spawn_blocking(|| io::stdin().lines().next().transpose()).await??;
        return Ok(line.unwrap_or_default().trim_start_matches('\u{feff}').trim().to_owned());
    }
    if !variable.required_for.is_empty() {
        errln!("{} is needed for {}.", safe(&variable.name), safe(&variable.required_for));
    }
    if !variable.help.is_empty() {
        errln!("{}", safe(&variable.help));
    }
    // The name is always shown, since the prompt is the skill's own text.
    let label = if variable.prompt == variable.name {
        variable.name.clone()
    } else {
        format!("{} ({})", variable.prompt, variable.name)
    };
    prompt::hidden(&format!("{label}, or Enter to skip: ")).await
}
