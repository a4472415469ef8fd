//! `hermesctl sandbox hosts`.

use hermes_proto::v1::sandbox_client::SandboxClient;
use hermes_proto::v1::{SandboxHosts, SandboxHostsRequest};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, safe};

#[derive(clap::Args)]
pub struct Args {
    /// How many of the newest runs to look through
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=1000))]
    runs: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { runs, json }: Args, cx: &Context) -> Outcome {
    let request = SandboxHostsRequest { profile: cx.profile(), runs };
    let found = SandboxClient::new(cx.channel().await?).hosts(request).await?.into_inner();
    output::json_or(json, &found, || print(&found))?;
    Ok(Exit::SUCCESS)
}

fn print(SandboxHosts { allowed, hosts }: &SandboxHosts) {
    let is_empty = allowed.is_empty() && !hosts.iter().any(|host| host.reached);
    outln!("terminal:\n  allowed_hosts:{}", if is_empty { " []" } else { "" });
    for entry in allowed {
        outln!("    - {}", quoted(entry));
    }
    for host in hosts {
        let runs = if host.runs == 1 { "1 run".into() } else { format!("{} runs", host.runs) };
        match host.reached {
            true => outln!("    - {}  # reached by {runs}", quoted(&host.entry)),
            false => outln!("    # - {}  # refused in {runs}", quoted(&host.entry)),
        }
    }
    if hosts.is_empty() {
        errln!("No run wanted another host. `terminal.network: audit` records them.");
    }
}

/// YAML would read a wildcard as an alias, and an IPv6 address as a list.
fn quoted(entry: &str) -> String {
    serde_json::Value::from(&*safe(entry)).to_string()
}
