//! `hermesctl env`: the live environment.

use super::client::Client;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, Table};

#[derive(clap::Args)]
#[command(after_help = "\
This is what hermesd itself reads. A command gets less: see `hermesctl sandbox check`.

Examples:
  hermesctl env
  hermesctl env TERMINAL_")]
pub struct Args {
    /// Only names that contain this
    filter: Option<String>,

    /// Print JSON, with each variable's file and line
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    let mut client = Client::connect(cx).await?;
    let mut variables = client.rpc.environment(client.scope()).await?.into_inner().variables;
    let filter = args.filter.unwrap_or_default().to_uppercase();
    variables.retain(|variable| variable.name.to_uppercase().contains(&filter));
    output::json_or(args.json, &variables, || {
        let mut table = Table::new(["NAME", "SOURCE", "VALUE"]);
        for variable in &variables {
            table.row([&variable.name, &variable.source, &variable.value]);
        }
        table.print();
    })
}
