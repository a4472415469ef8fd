//! The ledger on PostgreSQL. Charging waits for no other run. Reserving locks the accounts that
//! have a budget.

use async_trait::async_trait;
use futures_util::future::{try_join, try_join_all};
use hermes_core::{Day, Principal, Runtime, Spend};

use super::db::Db;
use super::handle::Access::{Read, Write};
use super::handle::Postgres;
use super::live::LiveRow;
use super::values::{Row, params};
use crate::format::encode;
use crate::rows::ledger;
use crate::{Balance, Lease, Ledger, Limit, Result, UsageQuery, UsageRow, Verdict};

fn numbers<const N: usize>(row: &Row, first: usize) -> Result<[i64; N]> {
    let mut numbers = [0; N];
    for (at, number) in numbers.iter_mut().enumerate() {
        *number = row.get(first + at)?;
    }
    Ok(numbers)
}

impl Db {
    /// Charges what the run has spent since the state in `row`. Its statements are sent at once,
    /// so it adds no round trip to one that it is joined with.
    pub async fn charge(&self, row: &LiveRow, owner: &Principal, spend: &Spend) -> Result<()> {
        let (change, accounts) =
            (ledger::change(row.state.as_deref(), spend), ledger::accounts(owner, spend));
        let postings = change.postings.iter().map(|posting| {
            let (day, (cost, tokens)) = (Day::today().0, posting.amount());
            self.execute(
                "SELECT FROM hermesd.charge($1, $2, $3, $4, $5, $6, $7, $8, $9)",
                params![day, owner, spend.key, posting.provider, posting.model, cost, tokens;
                        posting.figures, &accounts],
            )
        });
        let reservation = change.reservation.map(|reservation| {
            let (cost, tokens) = reservation.unzip();
            self.execute(
                "UPDATE hermesd.live_runs SET (reserved_cost, reserved_tokens, user_account, key_account)
                   = ($2, $3, $4, $5) WHERE run = $1",
                params![row.number, cost, tokens, accounts[1], accounts[2]],
            )
        });
        let statements: Vec<_> = postings.chain(reservation).collect();
        try_join_all(statements).await.map(drop)
    }

    async fn store_spend(&self, row: &mut LiveRow, lease: &Lease, spend: Spend) -> Result<()> {
        let state = ledger::state_with(row.state.as_deref(), spend, &lease.run)?;
        let text = Some(encode(&state)?);
        if text != row.state {
            let sql = "UPDATE hermesd.live_runs SET state = $2 WHERE run = $1";
            let save = self.execute(sql, params![row.number, text]);
            try_join(self.charge(row, &lease.owner, &state.spend), save).await?;
            row.state = text;
        }
        Ok(())
    }

    async fn reserve(
        &self,
        replica: i64,
        lease: &Lease,
        spend: &Spend,
        limits: &[Limit],
    ) -> Result<Verdict> {
        let mut row = self.leased(replica, lease).await?;
        self.store_spend(&mut row, lease, Spend { reserved: None, ..spend.clone() }).await?;
        let mut accounts: Vec<_> = limits.iter().map(|it| it.account.to_string()).collect();
        accounts.sort();
        let sql = "SELECT FROM unnest($1) account,
                     pg_advisory_xact_lock('hermesd.account_days'::regclass::integer, hashtext(account))";
        // Sent together. The second begins when the first has the locks.
        let ((), balances) =
            try_join(self.execute(sql, params![; accounts]), self.balances(limits)).await?;
        let verdict = Verdict::of(&balances);
        if verdict == Verdict::Granted {
            self.store_spend(&mut row, lease, spend.clone()).await?;
        }
        Ok(verdict)
    }

    async fn balances(&self, limits: &[Limit]) -> Result<Vec<Balance>> {
        try_join_all(limits.iter().map(|limit| self.balance(limit))).await
    }

    /// One statement, so that a call that is being settled counts exactly once.
    async fn balance(&self, limit: &Limit) -> Result<Balance> {
        let sql = "SELECT coalesce(sum(cost) FILTER (WHERE NOT open), 0)::bigint,
                     coalesce(sum(tokens) FILTER (WHERE NOT open), 0)::bigint,
                     coalesce(sum(cost) FILTER (WHERE open), 0)::bigint,
                     coalesce(sum(tokens) FILTER (WHERE open), 0)::bigint
                   FROM (SELECT cost, tokens, FALSE AS open FROM hermesd.account_days
                         WHERE account = $1 AND day >= $2 UNION ALL
                         SELECT reserved_cost, reserved_tokens, phase = 'working' FROM hermesd.live_runs
                         WHERE reserved_cost IS NOT NULL
                           AND $1 IN ('profile', user_account, key_account)) amounts";
        let (account, since) = ledger::period(limit);
        Ok(ledger::balance(limit, numbers(&self.one(sql, params![account, since]).await?, 0)?))
    }

    async fn usage(&self, query: &UsageQuery) -> Result<Vec<UsageRow>> {
        let UsageQuery { user, key, model, since, until, limit, .. } = query;
        let sql = ledger::usage_sql(query, "hermesd.ledger", '$');
        let rows = self.planned(&sql, params![since.0, until.0, user, key, model, limit]).await?;
        let read = |row: &Row| {
            let runtime = Option::zip(row.optional_text(3)?, row.optional_text(4)?);
            Ok(UsageRow {
                day: row.get::<Option<i64>>(0)?.map(Day),
                user: row.optional_text(1)?,
                key: row.optional_text(2)?,
                runtime: runtime.map(|(provider, model)| Runtime { provider, model }),
                tally: ledger::tally(numbers(row, 5)?),
            })
        };
        rows.iter().map(read).collect()
    }
}

#[async_trait]
impl Ledger for Postgres {
    async fn reserve(&self, lease: &Lease, spend: Spend, limits: Vec<Limit>) -> Result<Verdict> {
        let (spend, limits) = (&spend, &limits);
        let work = |db: Db, replica| async move { db.reserve(replica, lease, spend, limits).await };
        self.leased(Write, work).await
    }

    async fn balances(&self, limits: Vec<Limit>) -> Result<Vec<Balance>> {
        let limits = &limits;
        self.shared.run(Read, |db| async move { db.balances(limits).await }).await
    }

    async fn usage(&self, query: UsageQuery) -> Result<Vec<UsageRow>> {
        let query = &query;
        self.shared.run(Read, |db| async move { db.usage(query).await }).await
    }
}
