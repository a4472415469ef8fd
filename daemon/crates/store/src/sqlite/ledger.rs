//! The ledger on SQLite.

use async_trait::async_trait;
use hermes_core::{Day, Principal, Runtime, Spend};
use rusqlite::{Row, ToSql, params, params_from_iter};

use super::db::Db;
use super::handle::Sqlite;
use crate::format::encode;
use crate::rows::ledger::{self, Figures};
use crate::{Balance, Lease, Ledger, Limit, Result, UsageQuery, UsageRow, Verdict};

fn numbers<const N: usize>(row: &Row, first: usize) -> rusqlite::Result<[i64; N]> {
    let mut numbers = [0; N];
    for (at, number) in numbers.iter_mut().enumerate() {
        *number = row.get(first + at)?;
    }
    Ok(numbers)
}

impl Db<'_> {
    /// Charges what run `number` has spent since its stored state, which is about to be replaced.
    pub(super) fn charge(&self, number: i64, owner: &Principal, spend: &Spend) -> Result<()> {
        let stored = self.stored_state(number)?;
        let change = ledger::change(stored.as_deref(), spend);
        let (day, owner_name, accounts) =
            (Day::today().0, owner.as_str(), ledger::accounts(owner, spend));
        let [profile, user, key] = &accounts;
        for posting in &change.postings {
            let sql = "INSERT INTO ledger
                       VALUES (?1, ?2, ?3, ?4, ?5, 0, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15)
                       ON CONFLICT DO UPDATE SET calls = calls + ?6, input = input + ?7,
                         output = output + ?8, cache_read = cache_read + ?9,
                         cache_write = cache_write + ?10, reasoning = reasoning + ?11,
                         estimated_tokens = estimated_tokens + ?12, cost = cost + ?13,
                         unpriced_calls = unpriced_calls + ?14, estimated_calls = estimated_calls + ?15";
            let names: [&dyn ToSql; 5] =
                [&day, &owner_name, &spend.key, &posting.provider, &posting.model];
            let figures = posting.figures.iter().map(|figure| figure as &dyn ToSql);
            self.execute(sql, params_from_iter(names.into_iter().chain(figures)))?;
            let sql = "INSERT INTO account_days
                       VALUES (?4, ?1, 0, ?2, ?3), (?5, ?1, 0, ?2, ?3), (?6, ?1, 0, ?2, ?3)
                       ON CONFLICT DO UPDATE SET cost = cost + ?2, tokens = tokens + ?3";
            let (cost, tokens) = posting.amount();
            self.execute(sql, params![day, cost, tokens, profile, user, key])?;
        }
        if let Some(reservation) = change.reservation {
            let sql =
                "UPDATE live_runs SET (reserved_cost, reserved_tokens, user_account, key_account)
                         = (?2, ?3, ?4, ?5) WHERE run = ?1";
            let (cost, tokens) = reservation.unzip();
            self.execute(sql, params![number, cost, tokens, user, key])?;
        }
        Ok(())
    }

    fn stored_state(&self, number: i64) -> Result<Option<String>> {
        let sql = "SELECT state FROM live_runs WHERE run = ?";
        Ok(self.first(sql, [number], |row| row.get(0))?.flatten())
    }

    fn store_spend(&self, number: i64, lease: &Lease, spend: Spend) -> Result<()> {
        self.charge(number, &lease.owner, &spend)?;
        let state = ledger::state_with(self.stored_state(number)?.as_deref(), spend, &lease.run)?;
        let sql = "UPDATE live_runs SET state = ?2 WHERE run = ?1";
        self.execute(sql, params![number, encode(&state)?]).map(drop)
    }

    fn reserve(&self, lease: &Lease, spend: Spend, limits: &[Limit]) -> Result<Verdict> {
        let number = self.leased(lease)?.number;
        self.store_spend(number, lease, Spend { reserved: None, ..spend.clone() })?;
        let verdict = Verdict::of(&self.balances(limits)?);
        if verdict == Verdict::Granted && spend.reserved.is_some() {
            self.store_spend(number, lease, spend)?;
        }
        Ok(verdict)
    }

    fn balances(&self, limits: &[Limit]) -> Result<Vec<Balance>> {
        let sql = "SELECT coalesce(sum(cost) FILTER (WHERE NOT open), 0),
                     coalesce(sum(tokens) FILTER (WHERE NOT open), 0),
                     coalesce(sum(cost) FILTER (WHERE open), 0),
                     coalesce(sum(tokens) FILTER (WHERE open), 0)
                   FROM (SELECT cost, tokens, FALSE AS open FROM account_days
                         WHERE account = ?1 AND day >= ?2 UNION ALL
                         SELECT reserved_cost, reserved_tokens, phase = 'working'
                         FROM live_runs INDEXED BY live_reservations
                         WHERE reserved_cost IS NOT NULL AND ?1 IN ('profile', user_account, key_account))";
        let balance = |limit| {
            let sums = self.first(sql, ledger::period(limit), |row| numbers(row, 0))?;
            Ok(ledger::balance(limit, sums.unwrap_or_default()))
        };
        limits.iter().map(balance).collect()
    }

    fn usage(&self, query: &UsageQuery) -> Result<Vec<UsageRow>> {
        let UsageQuery { user, key, model, since, until, limit, .. } = query;
        let user = user.as_ref().map(Principal::as_str);
        let values = params![since.0, until.0, user, key, model, limit];
        self.all(&ledger::usage_sql(query, "ledger", '?'), values, |row| {
            let runtime = Option::zip(row.get(3)?, row.get(4)?);
            let figures: Figures = numbers(row, 5)?;
            Ok(UsageRow {
                day: row.get::<_, Option<i64>>(0)?.map(Day),
                user: row.get(1)?,
                key: row.get(2)?,
                runtime: runtime.map(|(provider, model)| Runtime { provider, model }),
                tally: ledger::tally(figures),
            })
        })
    }
}

#[async_trait]
impl Ledger for Sqlite {
    async fn reserve(&self, lease: &Lease, spend: Spend, limits: Vec<Limit>) -> Result<Verdict> {
        let lease = lease.clone();
        self.write(move |db| db.reserve(&lease, spend, &limits)).await
    }

    async fn balances(&self, limits: Vec<Limit>) -> Result<Vec<Balance>> {
        self.read(move |db| db.balances(&limits)).await
    }

    async fn usage(&self, query: UsageQuery) -> Result<Vec<UsageRow>> {
        self.scan(move |db| db.usage(&query)).await
    }
}
