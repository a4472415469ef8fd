//! `hermesctl usage`: what model calls have used and cost.

use hermes_proto::MAX_MESSAGE_BYTES;
use hermes_proto::v1::ledger_client::LedgerClient;
use hermes_proto::v1::{BudgetBalance, UsageReport, UsageRequest, UsageRow};

use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, Table, Tone, count};

#[derive(clap::Args)]
#[command(after_help = "\
Days are in UTC. A DAY is a date such as 2027-01-31, or days ago such as 7d.

Examples:
  hermesctl usage --by user
  hermesctl usage --by day,model --key ci --since 7d --json")]
pub struct Args {
    /// What to add up by; several have commas between them
    #[arg(long, value_delimiter = ',', default_value = "day",
          value_parser = ["user", "key", "model", "day"])]
    by: Vec<String>,
    /// The first day [default: 30 days in all]
    #[arg(long, value_name = "DAY")]
    since: Option<String>,
    /// The last day [default: today]
    #[arg(long, value_name = "DAY")]
    until: Option<String>,
    /// Only this user's calls
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// Only this key's calls
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// Only this model's calls
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, cx: &Context) -> Outcome {
    let Args { by, since, until, user, key, model, json } = args;
    let request = UsageRequest { profile: cx.profile(), by, since, until, user, key, model };
    let mut client =
        LedgerClient::new(cx.channel().await?).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let report = client.usage(request).await?.into_inner();
    output::json_or(json, &report, || {
        print_sums(&report);
        print_budgets(&report.budgets);
        if report.has_more_budgets {
            errln!("There are more budgets; --user or --key shows any of them.");
        }
    })
}

fn print_sums(UsageReport { since, until, by, data, total, .. }: &UsageReport) {
    let Some(total) = total.as_ref().filter(|_| !data.is_empty()) else {
        return errln!("No model calls from {since} to {until}.");
    };
    let headings = by.iter().map(|by| by.to_uppercase());
    let mut table =
        Table::headed(headings.chain(["CALLS", "INPUT", "OUTPUT", "COST"].map(String::from)));
    for row in data {
        table.row(by.iter().map(|by| name(row, by)).chain(figures(row)));
    }
    let labels = (0..by.len()).map(|at| if at == 0 { "Total".to_owned() } else { String::new() });
    table.toned_row(labels.chain(figures(total)).map(|cell| (Tone::Bold, cell)));
    table.print();
    errln!("From {since} to {until}, in UTC.");
    if total.unpriced_calls > 0 {
        let calls = count(total.unpriced_calls as usize, "call");
        errln!("A + marks a cost that leaves out calls with no known price: {calls} in all.");
    }
    if total.estimated_calls > 0 {
        let calls = count(total.estimated_calls as usize, "call");
        errln!("The cost includes an estimate for {calls} that no provider counted.");
    }
}

fn name(row: &UsageRow, by: &str) -> String {
    let text = |name: &Option<String>| name.clone().unwrap_or_default();
    match by {
        "day" => text(&row.day),
        "user" => text(&row.user),
        "key" => text(&row.key),
        _ => format!("{} ({})", text(&row.model), text(&row.provider)),
    }
}

fn figures(row: &UsageRow) -> [String; 4] {
    let mark = if row.unpriced_calls > 0 { "+" } else { "" };
    let [calls, input, output] =
        [row.calls, row.input_tokens, row.output_tokens].map(|n| n.to_string());
    [calls, input, output, format!("{}{mark}", dollars(row.cost_usd))]
}

/// Exact, so that a column adds up, and with cents at least.
fn dollars(amount: f64) -> String {
    let exact = format!("{amount:.6}");
    format!("${}", &exact[..exact.trim_end_matches('0').len().max(exact.len() - 4)])
}

fn print_budgets(budgets: &[BudgetBalance]) {
    if budgets.is_empty() {
        return;
    }
    let mut table = Table::new(["BUDGET OF", "LIMIT", "SPENT", "RENEWS"]);
    for it in budgets {
        let money = it.usd.map(|usd| (dollars(usd), dollars(it.spent_usd)));
        let tokens =
            it.tokens.map(|most| (format!("{most} tokens"), format!("{} tokens", it.spent_tokens)));
        for (limit, spent) in money.into_iter().chain(tokens) {
            let cells = [&it.account, &format!("{limit} a {}", it.per), &spent, &it.renews_on];
            table.toned_row(
                cells.map(|cell| (if it.exceeded { Tone::Bad } else { Tone::Plain }, cell)),
            );
        }
    }
    outln!();
    table.print();
}

#[cfg(test)]
mod tests {
    #[test]
    fn dollars_are_exact_and_have_cents() {
        let shown = [0.0, 10.0, 1.5, 0.000105].map(super::dollars);
        assert_eq!(shown, ["$0.00", "$10.00", "$1.50", "$0.000105"]);
    }
}
