//! `hermesctl mcp`: the MCP servers and their tools.

mod edit;
mod login;
mod server;

use clap::Subcommand;
use hermes_proto::v1::McpListRequest;
use hermes_proto::v1::mcp_client::McpClient;

use self::server::{probe, report, warn_of_ignored_keys, works};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, Table, Tone};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hermesctl mcp add docs --url http://127.0.0.1:8000/mcp
  hermesctl mcp add tracker --url https://mcp.tracker.example/mcp --auth oauth
  hermesctl mcp add github --command github-mcp-server --args stdio
  hermesctl mcp test docs
  hermesctl mcp list")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Show each server's state and how many tools it offers
    #[command(alias = "ls")]
    List {
        /// Print JSON, with the tools' names
        #[arg(long)]
        json: bool,
    },
    /// Add a server to config.yaml, and connect to it
    Add(edit::AddArgs),
    /// Remove a server and its login
    #[command(alias = "rm")]
    Remove { name: String },
    /// Connect to a server and list its tools. Exits with 1 if it does not answer
    Test {
        name: String,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Log in to a server that has `auth: oauth`
    Login { name: String },
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    match args.action {
        Action::List { json } => list(json, cx).await,
        Action::Add(args) => edit::add(args, cx).await,
        Action::Remove { name } => edit::remove(&name, cx).await,
        Action::Test { name, json } => test(&name, json, cx).await,
        Action::Login { name } => {
            login::run(&name, cx).await?;
            test(&name, false, cx).await
        }
    }
}

async fn test(name: &str, json: bool, cx: &Context) -> Outcome {
    let server = probe(name, cx).await?;
    output::json_or(json, &server, || report(&server, output::error))?;
    Ok(if works(&server) { Exit::SUCCESS } else { Exit::FAILURE })
}

async fn list(json: bool, cx: &Context) -> Outcome {
    let request = McpListRequest { profile: cx.profile() };
    let servers = McpClient::new(cx.channel().await?).list(request).await?.into_inner().servers;
    if json {
        output::json(&servers)?;
        return Ok(Exit::SUCCESS);
    }
    if servers.is_empty() {
        outln!("No MCP servers are set. To add one:\n  hermesctl mcp add NAME --command PROGRAM");
        return Ok(Exit::SUCCESS);
    }
    let mut table = Table::new(["NAME", "STATE", "TRANSPORT", "TOOLS"]);
    for server in &servers {
        let tone = match server.state.as_str() {
            "connected" => Tone::Good,
            _ if server.error.is_some() => Tone::Bad,
            _ => Tone::Plain,
        };
        let tools = server.tools.len().to_string();
        table.toned_row([
            (Tone::Plain, &server.name),
            (tone, &server.state),
            (Tone::Plain, &server.transport),
            (Tone::Plain, &tools),
        ]);
    }
    table.print();
    for server in &servers {
        if let Some(error) = &server.error {
            output::warning(format_args!("{}: {error}", server.name));
        }
        warn_of_ignored_keys(server);
    }
    Ok(Exit::SUCCESS)
}
