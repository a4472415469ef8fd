//! `hermesctl sandbox`.

use hermes_proto::v1::sandbox_client::SandboxClient;
use hermes_proto::v1::{SandboxCheck, SandboxCheckRequest, SandboxGrant, SandboxWall};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, Table, safe};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hermesctl sandbox check
  hermesctl sandbox check --skill gif-search
  hermesctl sandbox hosts")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print terminal.allowed_hosts with the hosts that recent runs wanted, to paste
    ///
    /// Hosts that runs reached under `terminal.network: audit` are added. Those that were refused
    /// are added as comments.
    Hosts(crate::hosts::Args),
    /// Start the backend, look from inside it for each grant, and try each wall
    ///
    /// No value is printed. Exits with 1 if a grant that is not optional is missing or refused,
    /// or if a wall that the settings ask for is open.
    Check {
        /// Also check what this skill declares
        #[arg(long, value_name = "NAME")]
        skill: Option<String>,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    let (skill, json) = match args.command {
        Command::Check { skill, json } => (skill, json),
        Command::Hosts(args) => return crate::hosts::run(args, cx).await,
    };
    let request = SandboxCheckRequest { profile: cx.profile(), skill: skill.unwrap_or_default() };
    let check = SandboxClient::new(cx.channel().await?).check(request).await?.into_inner();
    output::json_or(json, &check, || {
        print(&check);
        print_walls(&check.walls);
    })?;
    Ok(if check.ok { Exit::SUCCESS } else { Exit::FAILURE })
}

fn print(check: &SandboxCheck) {
    output::field("Backend", safe(&check.backend));
    output::field("Confinement", safe(&check.confinement));
    if !check.detail.is_empty() {
        output::warning(&check.detail);
    }
    if !check.execute_code_problem.is_empty() {
        output::warning(format_args!("execute_code cannot run: {}", check.execute_code_problem));
    }
    outln!("");
    if check.grants.is_empty() {
        return outln!("Commands run, and nothing is granted to them.");
    }
    let mut table = Table::new(["NAME", "KIND", "TERMINAL", "EXECUTE_CODE", "ACCESS"]);
    for grant in &check.grants {
        let SandboxGrant { name, kind, terminal, execute_code, .. } = grant;
        let access =
            grant.read_only.map_or("", |fixed| if fixed { "read-only" } else { "writable" });
        table.row([name, kind, terminal, execute_code, access]);
    }
    table.print();
    // Below the table, where a narrow terminal cannot cut them short.
    let explained: Vec<_> = check.grants.iter().filter(|grant| !grant.reason.is_empty()).collect();
    if !explained.is_empty() {
        outln!("");
    }
    for grant in explained {
        let optional = if grant.optional { " (optional)" } else { "" };
        outln!("{}{optional}: {}", safe(&grant.name), safe(&grant.reason));
    }
}

fn print_walls(walls: &[SandboxWall]) {
    if walls.is_empty() {
        return;
    }
    outln!("");
    let mut table = Table::new(["WALL", "SETTING", "A COMMAND TRIED TO", "RESULT"]);
    for SandboxWall { wall, probe, requested, result, .. } in walls {
        table.row([wall.as_str(), if *requested { "on" } else { "off" }, probe, result]);
    }
    table.print();
    for wall in walls.iter().filter(|wall| !wall.reason.is_empty()) {
        outln!("Not tried: {}, since {}", safe(&wall.probe), safe(&wall.reason));
    }
}
