//! `hermesctl doctor` and `config check`.

use hermes_proto::v1::{ConfigDoctorRequest, ConfigFindings};

use super::client::Client;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, Tone, count, paint, safe};

#[derive(clap::Args)]
#[command(after_help = "\
Exits 1 if an error remains.

Examples:
  hermesctl doctor
  hermesctl -p work doctor --fix")]
pub struct Args {
    /// Mend stale TERMINAL_* lines, duplicate .env names and loose file modes
    #[arg(long)]
    fix: bool,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    let mut client = Client::connect(cx).await?;
    let request = ConfigDoctorRequest { scope: Some(client.scope()), fix: args.fix };
    print(client.rpc.doctor(request).await?.get_ref(), args.json)
}

pub(super) async fn check(json: bool, cx: &Context) -> Outcome {
    let mut client = Client::connect(cx).await?;
    print(client.rpc.check(client.scope()).await?.get_ref(), json)
}

fn print(report: &ConfigFindings, json: bool) -> Outcome {
    let total =
        |severity| report.findings.iter().filter(|finding| finding.severity == severity).count();
    let (errors, warnings) = (total("error"), total("warning"));
    output::json_or(json, report, || {
        report.fixed.iter().for_each(output::success);
        for finding in &report.findings {
            let mark = match finding.severity.as_str() {
                "error" => paint(Tone::Bad, "✗"),
                "warning" => paint(Tone::Warning, "⚠"),
                _ => paint(Tone::Dim, "·"),
            };
            let place = place(finding.file.as_deref(), finding.line);
            let separator = if place.is_empty() { "" } else { ": " };
            outln!("{mark} {}{separator}{}", safe(&place), safe(&finding.message));
        }
        match errors + warnings {
            0 => output::success("No problems found"),
            _ => outln!("{}, {}", count(errors, "error"), count(warnings, "warning")),
        }
    })?;
    Ok(if errors == 0 { Exit::SUCCESS } else { Exit::FAILURE })
}

/// `FILE:LINE`, as far as they are known.
pub(super) fn place(file: Option<&str>, line: Option<u32>) -> String {
    let line = line.map(|line| format!(":{line}")).unwrap_or_default();
    format!("{}{line}", file.unwrap_or_default())
}
