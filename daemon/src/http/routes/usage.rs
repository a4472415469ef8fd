//! What model calls have used and cost.

use axum::Json;
use hermes_core::Cost;
use hermes_runs::UsageRequest;
use hermes_store::{Balance, UsageRow};
use serde::Serialize;
use utoipa::ToSchema;

use crate::http::error::Result;
use crate::http::extract::{Caller, Query};

#[derive(Serialize, ToSchema)]
pub struct UsageReport {
    object: &'static str,
    since: String,
    until: String,
    by: Vec<&'static str>,
    data: Vec<UsageGroup>,
    total: UsageGroup,
    /// Each in its current period, whatever days the report covers.
    budgets: Vec<BudgetBalance>,
    /// Some were left out; `user` or `key` gets any of them.
    has_more_budgets: bool,
}

/// Its names are null unless the report is grouped by them.
#[derive(Serialize, ToSchema)]
struct UsageGroup {
    day: Option<String>,
    user: Option<String>,
    key: Option<String>,
    provider: Option<String>,
    model: Option<String>,
    calls: u64,
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    reasoning_tokens: u64,
    /// For the calls that no provider counted.
    estimated_tokens: u64,
    cost_usd: f64,
    /// The same in millionths of a dollar, which add up exactly.
    cost_micro_usd: u64,
    /// Their cost is unknown, and is left out.
    unpriced_calls: u64,
    /// Their cost is an estimate.
    estimated_calls: u64,
}

#[derive(Serialize, ToSchema)]
struct BudgetBalance {
    /// `profile`, `user NAME` or `key NAME`.
    account: String,
    /// `day` or `month`.
    per: &'static str,
    usd: Option<f64>,
    tokens: Option<u64>,
    spent_usd: f64,
    spent_tokens: u64,
    /// For the model calls that are under way.
    reserved_usd: f64,
    reserved_tokens: u64,
    exceeded: bool,
    /// The first day of the next period.
    renews_on: String,
}

impl From<UsageRow> for UsageGroup {
    fn from(UsageRow { day, user, key, runtime, tally }: UsageRow) -> Self {
        let (provider, model) = runtime.map(|it| (it.provider, it.model)).unzip();
        Self {
            day: day.map(|day| day.to_string()),
            user,
            key,
            provider,
            model,
            calls: tally.calls,
            input_tokens: tally.usage.input,
            output_tokens: tally.usage.output,
            cache_read_tokens: tally.usage.cache_read,
            cache_write_tokens: tally.usage.cache_write,
            reasoning_tokens: tally.usage.reasoning,
            estimated_tokens: tally.estimated_tokens,
            cost_usd: tally.cost.dollars(),
            cost_micro_usd: tally.cost.micros(),
            unpriced_calls: tally.unpriced_calls,
            estimated_calls: tally.estimated_calls,
        }
    }
}

impl From<&Balance> for BudgetBalance {
    fn from(balance: &Balance) -> Self {
        let Balance { limit, spent, reserved } = balance;
        Self {
            account: limit.account.to_string(),
            per: limit.budget.per.as_str(),
            usd: limit.budget.cost.map(Cost::dollars),
            tokens: limit.budget.tokens,
            spent_usd: spent.cost.dollars(),
            spent_tokens: spent.tokens,
            reserved_usd: reserved.cost.dollars(),
            reserved_tokens: reserved.tokens,
            exceeded: balance.is_spent(),
            renews_on: limit.renewal().to_string(),
        }
    }
}

/// The caller's spending and budgets. With the `admin` scope, every user's.
#[utoipa::path(
    get,
    path = "/v1/usage",
    params(
        ("by" = Option<String>, Query, description = "Some of `day` (the default), `user`, `key` and `model`, with commas"),
        ("since" = Option<String>, Query, description = "A day in UTC, as `2027-01-31` or `7d`; by default the report has 30 days"),
        ("until" = Option<String>, Query, description = "The last day; today by default"),
        ("user" = Option<String>, Query),
        ("key" = Option<String>, Query),
        ("model" = Option<String>, Query),
    ),
    responses((status = 200, description = "The sums", body = UsageReport))
)]
pub async fn usage(caller: Caller, query: Query) -> Result<Json<UsageReport>> {
    let [by, since, until, user, key, model] =
        ["by", "since", "until", "user", "key", "model"].map(|name| query.text(name));
    let runs = caller.runs().await?;
    let _permit = caller.memory.read_permit().await;
    let report = runs.usage(UsageRequest { by, since, until, user, key, model }).await?;
    Ok(Json(UsageReport {
        object: "hermes.usage",
        since: report.since.to_string(),
        until: report.until.to_string(),
        by: report.by.iter().map(|by| by.as_str()).collect(),
        data: report.rows.into_iter().map(Into::into).collect(),
        total: UsageRow { tally: report.total, ..UsageRow::default() }.into(),
        budgets: report.budgets.iter().map(Into::into).collect(),
        has_more_budgets: report.has_more_budgets,
    }))
}
