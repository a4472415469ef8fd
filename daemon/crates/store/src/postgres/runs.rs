//! Runs as their clients see them.

use hermes_core::{Principal, Run, RunId, Status};

use super::db::Db;
use super::live::read_inbox;
use super::values::{Row, params};
use crate::rows::run::RunRow;
use crate::{KeyedRun, Refusal, Result, RunFilter, StoreError};

/// Of `runs r` and `live_runs l`.
pub(super) const COLUMNS: &str =
    "r.id, r.session_id, created_at, coalesce(finished_at, updated_at),
                                  detail, l.status, revision, stop, inbox";
pub(super) const ALL_RUNS: &str = "hermesd.runs r LEFT JOIN hermesd.live_runs l ON run = number";

pub(super) fn from_row(row: &Row) -> Result<(Run, Option<StoreError>)> {
    let id: RunId = row.text(0)?;
    let status = row.plain(5)?.and_then(Status::parse);
    let stored = RunRow {
        live: status.map(|status| (status, read_inbox(row, 6, &id))),
        id,
        session_id: row.text(1)?,
        created_at: row.time(2)?,
        updated_at: row.optional_time(3)?,
        detail: row.plain(4)?.unwrap_or_default(),
    };
    Ok(stored.read())
}

impl Db {
    /// With the reason why it cannot be read, if it cannot.
    pub async fn run(
        &self,
        owner: &Principal,
        id: &str,
    ) -> Result<Option<(Run, Option<StoreError>)>> {
        let sql = format!("SELECT {COLUMNS} FROM {ALL_RUNS} WHERE principal = $1 AND id = $2");
        self.first(&sql, params![owner, id]).await?.as_ref().map(from_row).transpose()
    }

    pub async fn require_run(
        &self,
        owner: &Principal,
        id: &str,
    ) -> Result<(Run, Option<StoreError>)> {
        Ok(self.run(owner, id).await?.ok_or_else(|| Refusal::NoRun(id.to_owned()))?)
    }

    pub async fn run_with_key(&self, owner: &Principal, key: &str) -> Result<Option<KeyedRun>> {
        let sql = format!(
            "SELECT {COLUMNS}, fingerprint, (SELECT p.id FROM hermesd.responses p WHERE run_id = r.id)
             FROM {ALL_RUNS} WHERE principal = $1 AND idempotency_key = $2"
        );
        let Some(row) = self.first(&sql, params![owner, key]).await? else { return Ok(None) };
        let (fingerprint, response_id) = (row.get(9)?, row.optional_text(10)?);
        Ok(Some(KeyedRun { run: from_row(&row)?.0, fingerprint, response_id }))
    }

    /// Lists leave out the answers and receipts, which may be long.
    pub async fn runs(&self, owner: &Principal, filter: &RunFilter) -> Result<Vec<Run>> {
        let RunFilter { session_id, status, id_prefix, after, limit, everyone, .. } = filter;
        let mut below = i64::MAX;
        if let Some(after) = after {
            let sql = "SELECT number FROM hermesd.runs WHERE ($3 OR principal = $1) AND id = $2";
            let row = self.first(sql, params![owner, after, everyone]).await?;
            below = row.ok_or_else(|| Refusal::NoRun(after.clone()))?.get(0)?;
        }
        let live = filter.live || status.is_some_and(|status| !status.is_terminal());
        let (chosen, table) = if live { ("run IS NOT NULL", "l") } else { ("TRUE", "r") };
        let order = if id_prefix.is_some() { "id" } else { "number DESC" };
        let sql = format!(
            "SELECT {COLUMNS} FROM {ALL_RUNS} WHERE {chosen} AND ($7 OR principal = $1)
               AND number < $5 AND ($8 IS NULL OR parent = $8)
               AND ($2 IS NULL OR {table}.session_id = $2) AND ($3 IS NULL OR {table}.status = $3)
               AND ($4 IS NULL OR (id >= $4 AND id < $4 || chr(1114111)))
             ORDER BY {order} LIMIT $6"
        );
        let values = params![
            owner,
            session_id,
            status.map(Status::as_str),
            id_prefix,
            below,
            limit,
            everyone,
            filter.parent
        ];
        let listed = |row: &Row| {
            let (mut run, _) = from_row(row)?;
            run.ending.iter_mut().for_each(|it| (it.text, it.receipt) = Default::default());
            Ok(run)
        };
        self.planned(&sql, values).await?.iter().map(listed).collect()
    }
}
