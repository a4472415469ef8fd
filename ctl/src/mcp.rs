//! `hermesctl mcp`: the MCP servers and their tools.

use clap::Subcommand;
use hermes_proto::v1::McpListRequest;
use hermes_proto::v1::mcp_client::McpClient;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, Table, Tone};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  hermesctl config set mcp_servers.docs.url http://127.0.0.1:8000/mcp
  hermesctl mcp list")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(Subcommand)]
enum Action {
    /// Show each server's state and how many tools it offers
    List {
        /// Print JSON, with the tools' names
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(Args { action: Action::List { json } }: Args, cx: &Context) -> Outcome {
    let request = McpListRequest { profile: cx.profile() };
    let servers = McpClient::new(cx.channel().await?).list(request).await?.into_inner().servers;
    if json {
        output::json(&servers)?;
        return Ok(Exit::SUCCESS);
    }
    if servers.is_empty() {
        outln!(
            "No MCP servers are set. To add one:\n  hermesctl config set mcp_servers.NAME.command PROGRAM"
        );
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
        if !server.ignored_keys.is_empty() {
            output::warning(format_args!(
                "{}: hermesd does not read {}",
                server.name,
                server.ignored_keys.join(", ")
            ));
        }
    }
    Ok(Exit::SUCCESS)
}
