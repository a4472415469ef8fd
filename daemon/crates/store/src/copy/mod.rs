//! Copying all that one store holds into an empty one of the other kind, ids included.

pub(crate) mod tables;

use std::path::Path;

use async_trait::async_trait;

use self::tables::{Checksum, Record, TABLES, Table};
use crate::{FILE_NAME, JournalMode, Postgres, Sqlite, StoreError, Upkeep, blocking};

/// The directory in which a new `hermesd.db` is made. Backups leave such a name out.
const DRAFT: &str = "hermesd.db-copy";

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("there is no hermesd.db to copy")]
    NoFile,
    #[error(
        "hermesd.db exists; move it and any hermesd.db-wal aside, so that nothing is overwritten"
    )]
    FileExists,
    #[error(
        "the PostgreSQL database already has {0}; use an empty one, so that nothing is overwritten"
    )]
    NotEmpty(&'static str),
    #[error("the store to be copied has {0} live run(s); let them end or stop them first")]
    LiveRuns(u64),
    #[error("the hermesd {0} is using the PostgreSQL database; stop it first")]
    InUse(String),
    #[error("the copy of {0} differs from the original, and was thrown away")]
    Differs(&'static str),
    #[error(transparent)]
    Store(#[from] StoreError),
}

type Result<T, E = CopyError> = std::result::Result<T, E>;

/// How far one table has come.
#[derive(Debug, Clone, Copy, Default)]
pub struct TableProgress {
    pub table: &'static str,
    pub rows: u64,
    pub copied: u64,
    /// Read back from the destination. They are known to be equal once the copy has returned.
    pub verified: u64,
}

/// One side of a copy. Nothing else writes to it meanwhile.
#[async_trait]
pub(crate) trait Tables: Send {
    async fn count(&mut self, table: &'static str) -> crate::Result<u64>;

    /// Makes `next_page` start at the table's first row.
    async fn rewind(&mut self, table: &'static Table) -> crate::Result<()>;

    /// Empty at the table's end.
    async fn next_page(&mut self, table: &'static Table) -> crate::Result<Vec<Record>>;

    async fn insert(&mut self, table: &'static Table, records: Vec<Record>) -> crate::Result<()>;

    /// No message has had a higher id, and no row marks a later moment.
    async fn last_message_id(&mut self) -> crate::Result<i64>;

    /// Makes new rows follow the copied ones, and keeps the copy.
    async fn finish(&mut self, last_message_id: i64) -> crate::Result<()>;
}

pub type Report<'a> = &'a (dyn Fn(&[TableProgress]) + Sync);

/// The whole copy is one transaction.
pub async fn copy_to_postgres(
    home: &Path,
    mode: JournalMode,
    to: &Postgres,
    report: Report<'_>,
) -> Result<()> {
    if !exists(home.join(FILE_NAME)).await? {
        return Err(CopyError::NoFile);
    }
    let mut to = to.tables().await?;
    to.forget_changes_of_settings().await?;
    for table in TABLES {
        if to.count(table.name).await? > 0 {
            return Err(CopyError::NotEmpty(table.name));
        }
    }
    let from = Sqlite::open(home, mode).await?;
    let outcome = copy(&mut from.tables(), &mut to, report).await;
    from.close().await;
    outcome
}

/// `hermesd.db` appears only when it is whole.
pub async fn copy_to_sqlite(from: &Postgres, home: &Path, report: Report<'_>) -> Result<()> {
    let (file, draft) = (home.join(FILE_NAME), home.join(DRAFT));
    if exists(file.clone()).await? || exists(home.join(format!("{FILE_NAME}-wal"))).await? {
        return Err(CopyError::FileExists);
    }
    let mut from = from.tables().await?;
    // A copy that was killed has left its draft.
    let _ = tokio::fs::remove_dir_all(&draft).await;
    tokio::fs::DirBuilder::new().mode(0o700).create(&draft).await.map_err(StoreError::from)?;
    let fill = async {
        let to = Sqlite::open(&draft, JournalMode::Auto).await?;
        let outcome = copy(&mut from, &mut to.tables(), report).await;
        to.close().await;
        outcome?;
        let (home, draft) = (home.to_owned(), draft.clone());
        let publish = move || {
            // Closing leaves the log behind if the disk had no room to fold it in.
            if draft.join(format!("{FILE_NAME}-wal")).exists() {
                return Err(StoreError::Full);
            }
            std::fs::File::open(draft.join(FILE_NAME))?.sync_all()?;
            std::fs::rename(draft.join(FILE_NAME), file)?;
            Ok(std::fs::File::open(home)?.sync_all()?)
        };
        Ok(blocking(publish).await?)
    };
    let outcome = fill.await;
    let _ = tokio::fs::remove_dir_all(&draft).await;
    outcome
}

async fn exists(path: std::path::PathBuf) -> crate::Result<bool> {
    Ok(tokio::fs::try_exists(path).await?)
}

async fn copy(from: &mut dyn Tables, to: &mut dyn Tables, report: Report<'_>) -> Result<()> {
    if let live @ 1.. = from.count("live_runs").await? {
        return Err(CopyError::LiveRuns(live));
    }
    let mut progress = Vec::new();
    for table in TABLES {
        let rows = from.count(table.name).await?;
        progress.push(TableProgress { table: table.name, rows, ..TableProgress::default() });
    }
    for (index, table) in TABLES.iter().enumerate() {
        let (mut original, mut copied) = (Checksum::default(), Checksum::default());
        from.rewind(table).await?;
        while let Some(page) = read(from, table, &mut original).await? {
            to.insert(table, page).await?;
            progress[index].copied = original.rows;
            report(&progress);
        }
        to.rewind(table).await?;
        while read(to, table, &mut copied).await?.is_some() {
            progress[index].verified = copied.rows;
            report(&progress);
        }
        if copied != original || copied.rows != progress[index].rows {
            return Err(CopyError::Differs(table.name));
        }
    }
    report(&progress);
    Ok(to.finish(from.last_message_id().await?).await?)
}

async fn read(
    side: &mut dyn Tables,
    table: &'static Table,
    checksum: &mut Checksum,
) -> crate::Result<Option<Vec<Record>>> {
    let (page, mut sum) = (side.next_page(table).await?, std::mem::take(checksum));
    let add = move || {
        page.iter().for_each(|record| sum.add(record));
        Ok((page, sum))
    };
    let page;
    (page, *checksum) = blocking(add).await?;
    Ok(Some(page).filter(|page| !page.is_empty()))
}
