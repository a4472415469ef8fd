//! `hermesctl skills install`, `inspect` and `remove`.

use anyhow::ensure;
use hermes_proto::v1::skills_client::SkillsClient;
use hermes_proto::v1::{SkillDetail, SkillInstallRequest, SkillRequest};

use super::detail::print_detail;
use super::source::Source;
use crate::connect::Channel;
use crate::exit::{Exit, Outcome};
use crate::output::{self, safe};
use crate::prompt;

type Client = SkillsClient<Channel>;

#[derive(clap::Args)]
pub struct InstallArgs {
    #[command(flatten)]
    source: Source,
    /// The directory to make [default: the skill's name]
    #[arg(long)]
    name: Option<String>,
    /// The directory under skills/ to put it in
    #[arg(long)]
    category: Option<String>,
    /// Replace the skill of the same name; it must then be trusted again
    #[arg(long)]
    force: bool,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Print JSON, and do not ask
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct InspectArgs {
    #[command(flatten)]
    source: Source,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct RemoveArgs {
    /// The skill's name or path
    name: String,
    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn install(args: InstallArgs, mut client: Client, profile: String) -> Outcome {
    let InstallArgs { source, name, category, force, yes, json } = args;
    let request =
        SkillInstallRequest { profile, name, category, replace: force, ..source.fetch().await? };
    if !json {
        print_detail(&preview(&mut client, request.clone(), &source).await?);
        if !yes && prompt::is_interactive() {
            ensure!(prompt::confirm("\nInstall it?", false).await?, "nothing was installed");
        }
    }
    let detail = client.install(request).await?.into_inner();
    output::json_or(json, &detail, || {
        let skill = detail.skill.clone().unwrap_or_default();
        outln!();
        output::success(format_args!("Installed {} as {}", skill.name, skill.path));
        if skill.status == "untrusted" {
            let name = shlex::try_quote(&skill.name).unwrap_or_default();
            outln!(
                "It gets none of what it asks for until: hermesctl skills trust {}",
                safe(&name)
            );
        }
    })
}

/// A source, or else a skill that is installed.
pub async fn inspect(args: InspectArgs, mut client: Client, profile: String) -> Outcome {
    let detail = match args.source.as_name() {
        Some(name) => client.show(SkillRequest { profile, name }).await?.into_inner(),
        None => {
            let request = SkillInstallRequest { profile, ..args.source.fetch().await? };
            preview(&mut client, request, &args.source).await?
        }
    };
    output::json_or(args.json, &detail, || {
        print_detail(&detail);
        outln!("\n{}", safe(detail.content.replace("\r\n", "\n").trim_end()));
    })
}

async fn preview(
    client: &mut Client,
    request: SkillInstallRequest,
    source: &Source,
) -> anyhow::Result<SkillDetail> {
    let paths = request.files.iter().map(|file| file.path.clone());
    let supporting_files = paths.filter(|path| path != "SKILL.md").collect();
    let mut detail =
        client.install(SkillInstallRequest { dry_run: true, ..request }).await?.into_inner();
    detail.skill.iter_mut().for_each(|skill| skill.path = source.shown());
    Ok(SkillDetail { supporting_files, setup_note: String::new(), ..detail })
}

pub async fn remove(args: RemoveArgs, mut client: Client, profile: String) -> Outcome {
    let request = SkillRequest { profile, name: args.name };
    if !args.yes {
        let path = client.show(request.clone()).await?.into_inner().skill.unwrap_or_default().path;
        if !prompt::is_interactive() {
            return Err(Exit::USAGE.because("there is no terminal to ask on; pass --yes to delete"));
        }
        let question = format!("Delete {}?", path.trim_end_matches("/SKILL.md"));
        ensure!(prompt::confirm(&question, false).await?, "nothing was deleted");
    }
    let removed = client.remove(request).await?.into_inner();
    output::json_or(args.json, &removed, || {
        output::success(format_args!("Deleted {}", removed.directory));
    })
}
