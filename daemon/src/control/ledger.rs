//! The `Ledger` service.

use std::sync::Arc;

use hermes_core::{AuditEntry, Cost};
use hermes_proto::v1;
use hermes_runs::UsageRequest;
use hermes_store::{AuditFilter, AuditPosition, Balance, UsageRow};
use tonic::{Request, Response, Status};

use super::lookup::{self, Peer, refusal};
use crate::Daemon;

const MOST_ENTRIES: u32 = 1000;

type Reply<T> = Result<Response<T>, Status>;

pub struct Service(pub Arc<Daemon>);

#[tonic::async_trait]
impl v1::ledger_server::Ledger for Service {
    async fn usage(&self, request: Request<v1::UsageRequest>) -> Reply<v1::UsageReport> {
        let (peer, asked) = (Peer::of(&request), request.get_ref());
        let runs = lookup::user_runs(&self.0, &peer, &asked.profile).await?;
        let by = (!asked.by.is_empty()).then(|| asked.by.join(","));
        let [by, since, until, user, key, model] =
            [&by, &asked.since, &asked.until, &asked.user, &asked.key, &asked.model]
                .map(Option::as_deref);
        let report = runs.usage(UsageRequest { by, since, until, user, key, model }).await;
        let report = report.map_err(refusal)?;
        Ok(Response::new(v1::UsageReport {
            since: report.since.to_string(),
            until: report.until.to_string(),
            by: report.by.iter().map(|by| by.as_str().to_owned()).collect(),
            data: report.rows.into_iter().map(row).collect(),
            total: Some(row(UsageRow { tally: report.total, ..UsageRow::default() })),
            budgets: report.budgets.iter().map(balance).collect(),
            has_more_budgets: report.has_more_budgets,
        }))
    }

    async fn audit(&self, request: Request<v1::AuditRequest>) -> Reply<v1::AuditPage> {
        let v1::AuditRequest { profile, user, via, action, subject, since, before, limit } =
            request.into_inner();
        let limit = if limit == 0 { MOST_ENTRIES } else { limit.min(MOST_ENTRIES) };
        let before = before.map(|it| AuditPosition { at: it.time.into(), id: it.id });
        let filter =
            AuditFilter { user, via, action, subject, since: since.map(Into::into), before, limit };
        let found = lookup::runs(&self.0, &profile).await?.audit(filter).await.map_err(refusal)?;
        let last = found.last().filter(|_| found.len() == limit as usize);
        let next = last.map(|(it, _)| v1::AuditPosition { time: it.at.seconds(), id: it.id });
        let entries = found.into_iter().map(|(_, it)| entry(it)).collect();
        Ok(Response::new(v1::AuditPage { entries, next }))
    }
}

fn row(UsageRow { day, user, key, runtime, tally }: UsageRow) -> v1::UsageRow {
    let (provider, model) = runtime.map(|it| (it.provider, it.model)).unzip();
    v1::UsageRow {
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

fn balance(balance: &Balance) -> v1::BudgetBalance {
    let Balance { limit, spent, reserved } = balance;
    v1::BudgetBalance {
        account: limit.account.to_string(),
        per: limit.budget.per.as_str().to_owned(),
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

fn entry(AuditEntry { at, actor, action, subject, detail }: AuditEntry) -> v1::AuditEntry {
    v1::AuditEntry { time: at.seconds(), user: actor.user, via: actor.via, action, subject, detail }
}
