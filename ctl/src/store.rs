//! `hermesctl store`: where a profile keeps its runs and sessions.

use std::time::{Duration, Instant};

use hermes_proto::v1::store_client::StoreClient;
use hermes_proto::v1::{StoreApprovalsRequest, StoreCopyProgress, StoreCopyRequest};

use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, safe};

const PROGRESS_EVERY: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Copy runs and sessions from hermesd.db to PostgreSQL, or back
    #[command(after_help = "\
database.url names the PostgreSQL database, in both directions. The destination must be empty,
and the original is left as it is.

Examples:
  hermesctl config set HERMESD_DATABASE_URL postgres://hermes:PASSWORD@db.example.com/hermes
  hermesctl store copy --to postgresql")]
    Copy {
        /// The store to fill
        #[arg(long, value_name = "STORE", value_parser = ["postgresql", "sqlite"])]
        to: String,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// List the approvals that were answered with `always` on PostgreSQL
    #[command(after_help = "\
Examples:
  hermesctl store approvals
  hermesctl store approvals --revoke 'recursive delete'")]
    Approvals {
        /// Ask about this category again, on every replica
        #[arg(long, value_name = "CATEGORY")]
        revoke: Option<String>,

        /// Print JSON
        #[arg(long)]
        json: bool,
    },
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    match args.command {
        Command::Copy { to, json } => copy(to, json, cx).await,
        Command::Approvals { revoke, json } => {
            let request = StoreApprovalsRequest { profile: cx.profile(), revoke };
            let listed =
                StoreClient::new(cx.channel().await?).approvals(request).await?.into_inner();
            output::json_or(json, &listed, || {
                for category in &listed.categories {
                    outln!("{}", safe(category));
                }
            })
        }
    }
}

async fn copy(to: String, json: bool, cx: &Context) -> Outcome {
    let next_step = match to.as_str() {
        "sqlite" => "To use the copy, remove database.url and restart hermesd.",
        _ => "The profile now uses PostgreSQL. hermesd.db is left as it was.",
    };
    let request = StoreCopyRequest { profile: cx.profile(), to };
    let mut reports = StoreClient::new(cx.channel().await?).copy(request).await?.into_inner();
    let (mut latest, mut shown_at) = (StoreCopyProgress::default(), None::<Instant>);
    while let Some(progress) = reports.message().await? {
        latest = progress;
        let current = latest.tables.iter().find(|table| table.verified < table.rows);
        if let Some(table) = current
            && shown_at.is_none_or(|at| at.elapsed() >= PROGRESS_EVERY)
        {
            let (name, rows) = (safe(&table.name), table.rows);
            let (copied, verified) = (table.copied, table.verified);
            output::stderr(&format!(
                "{name}: {copied} of {rows} rows copied, {verified} verified\n"
            ));
            shown_at = Some(Instant::now());
        }
    }
    output::json_or(json, &latest, || {
        for table in &latest.tables {
            outln!("{:>10} {}", table.rows, safe(&table.name));
        }
        output::success(format_args!("Copied and verified. {next_step}"));
    })
}
