//! PostgreSQL's side of a copy: one transaction, during which no daemon can join.

use std::time::Duration;

use async_trait::async_trait;
use hermes_core::Action;

use super::db::Db;
use super::handle::Postgres;
use super::values::{Param, Row, params};
use crate::Result;
use crate::copy::tables::{Cell, Kind, Record, Table};
use crate::copy::{CopyError, Tables};

/// The other side may take this long over one table's verification.
const PATIENCE: Duration = Duration::from_secs(3600);

pub(crate) struct PostgresTables(Db);

impl Postgres {
    pub(crate) async fn tables(&self) -> Result<PostgresTables, CopyError> {
        let db = self.shared.pool.dedicated().await?;
        db.begin(PATIENCE).await?;
        db.lock_queue().await?;
        let sql =
            "SELECT name FROM hermesd.replicas WHERE expires_at > clock_timestamp() AND home <> $1";
        match db.first(sql, params![self.shared.membership.home]).await? {
            Some(other) => Err(CopyError::InUse(other.text(0)?)),
            None => Ok(PostgresTables(db)),
        }
    }
}

impl PostgresTables {
    /// A daemon that merely opens the database copies these from the home, and will do so again.
    pub async fn forget_changes_of_settings(&self) -> Result<()> {
        let sql = "DELETE FROM hermesd.audit WHERE action = $1";
        self.0.execute(sql, params![Action::SettingChange.as_str()]).await
    }
}

fn read_record(table: &Table, row: &Row) -> Result<Record> {
    let cell = |(index, (kind, _))| {
        Ok(match kind {
            Kind::Text => row.optional_text(index)?.map(Cell::Text),
            Kind::Integer => row.get::<Option<_>>(index)?.map(Cell::Integer),
            Kind::Real => row.get::<Option<_>>(index)?.map(Cell::Real),
            Kind::Boolean => row.get::<Option<_>>(index)?.map(Cell::Boolean),
            Kind::Bytes => row.get::<Option<_>>(index)?.map(Cell::Bytes),
        })
    };
    table.columns().enumerate().map(cell).collect()
}

/// One column of the records as an array.
fn column(records: &[Record], index: usize, kind: Kind) -> Param {
    macro_rules! array {
        ($kind:ident) => {
            Param::array(records.iter().map(|record| match &record[index] {
                Some(Cell::$kind(value)) => Some(value),
                _ => None,
            }))
        };
    }
    match kind {
        Kind::Text => array!(Text),
        Kind::Integer => array!(Integer),
        Kind::Real => array!(Real),
        Kind::Boolean => array!(Boolean),
        Kind::Bytes => array!(Bytes),
    }
}

#[async_trait]
impl Tables for PostgresTables {
    async fn count(&mut self, table: &'static str) -> Result<u64> {
        let row = self.0.one(&format!("SELECT count(*) FROM hermesd.{table}"), params![]).await?;
        Ok(row.get::<i64>(0)? as u64)
    }

    async fn rewind(&mut self, table: &'static Table) -> Result<()> {
        // SQLite knows the newest bookmark by its place in the table.
        let order = if table.name == "bookmarks" { "ORDER BY last_message" } else { "" };
        let (list, name) = (table.list(), table.name);
        let sql =
            format!("CLOSE ALL; DECLARE page CURSOR FOR SELECT {list} FROM hermesd.{name} {order}");
        self.0.batch(&sql).await
    }

    async fn next_page(&mut self, table: &'static Table) -> Result<Vec<Record>> {
        let rows = self.0.all(&format!("FETCH {} FROM page", table.page), params![]).await?;
        rows.iter().map(|row| read_record(table, row)).collect()
    }

    async fn insert(&mut self, table: &'static Table, records: Vec<Record>) -> Result<()> {
        let columns = table.columns().enumerate();
        let arrays: Vec<_> =
            columns.map(|(index, (kind, _))| column(&records, index, kind)).collect();
        let marks =
            (1..=arrays.len()).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ");
        let (list, name) = (table.list(), table.name);
        let sql = format!("INSERT INTO hermesd.{name} ({list}) SELECT * FROM unnest({marks})");
        self.0.execute(&sql, arrays).await
    }

    async fn last_message_id(&mut self) -> Result<i64> {
        self.0.one("SELECT last_value FROM hermesd.message_ids", params![]).await?.get(0)
    }

    async fn finish(&mut self, last_message_id: i64) -> Result<()> {
        let sql = "SELECT setval('hermesd.message_ids', $1),
                     setval('hermesd.run_numbers', (SELECT max(number) FROM hermesd.runs)),
                     setval('hermesd.audit_ids', (SELECT max(id) FROM hermesd.audit)),
                     setval('hermesd.response_uses', (SELECT max(used) FROM hermesd.responses))";
        self.0.execute(sql, params![last_message_id]).await?;
        self.0.batch("COMMIT").await
    }
}
