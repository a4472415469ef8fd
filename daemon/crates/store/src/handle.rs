use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension, Params, Row};
use serde_json::Value;
use tokio::sync::{Mutex, mpsc, oneshot};

use crate::file::DatabaseFile;
use crate::writer::{self, Call, Job, Shared, Work};
use crate::{DiskSpace, JournalMode, Result, StoreError};

const QUEUE_LENGTH: usize = 1024;

/// One profile's database. Clones share it; it closes with the last of them.
#[derive(Debug, Clone)]
pub struct Store {
    queue: mpsc::Sender<Job>,
    shared: Arc<Shared>,
    /// A second connection for long reads, opened when first needed.
    reader: Arc<Mutex<Option<Connection>>>,
}

impl Store {
    /// Opens or creates `hermesd.db` in `home`. A damaged or newer one is refused, untouched.
    pub async fn open(home: &Path, mode: JournalMode) -> Result<Self> {
        let home = home.to_owned();
        let (queue, jobs) = mpsc::channel(QUEUE_LENGTH);
        let (report, opened) = oneshot::channel();
        std::thread::Builder::new().name("store".into()).spawn(
            move || match DatabaseFile::open(&home, mode) {
                Ok((file, connection)) => {
                    let shared = Shared::new(file);
                    let _ = report.send(Ok(shared.clone()));
                    writer::serve(connection, &shared, jobs);
                }
                Err(error) => drop(report.send(Err(error))),
            },
        )?;
        let shared = opened.await.map_err(|_| StoreError::Closed)??;
        Ok(Self { queue, shared, reader: Arc::default() })
    }

    /// A short read, which sees every write that was queued before it.
    pub async fn read<T, E, F>(&self, work: F) -> Result<T, E>
    where
        F: FnOnce(&Db) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
    {
        self.call(work, Job::Read).await
    }

    /// A transaction, undone if `work` fails. Once this returns, it survives the death of the
    /// process. Transactions run one at a time.
    pub async fn write<T, E, F>(&self, work: F) -> Result<T, E>
    where
        F: FnOnce(&Db) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
    {
        self.call(work, |work| Job::Write { work, sync: false }).await
    }

    /// Like [`Store::write`], and survives a power cut too, at the price of an fsync.
    pub async fn write_synced<T, E, F>(&self, work: F) -> Result<T, E>
    where
        F: FnOnce(&Db) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
    {
        self.call(work, |work| Job::Write { work, sync: true }).await
    }

    /// A read that may take long, from one consistent view, which does not hold up writes.
    pub async fn scan<T, E, F>(&self, work: F) -> Result<T, E>
    where
        F: FnOnce(&Db) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
    {
        if !self.shared.file.wal {
            return self.read(work).await;
        }
        let mut reader = self.reader.clone().lock_owned().await;
        if self.queue.is_closed() {
            return Err(StoreError::Closed.into());
        }
        let shared = self.shared.clone();
        blocking(move || {
            let connection = match &mut *reader {
                Some(connection) => connection,
                unopened => unopened.insert(shared.file.reader()?),
            };
            let view = connection.transaction().map_err(StoreError::from)?;
            work(&Db { connection: &view, shared: &shared })
        })
        .await
    }

    /// Writes a consistent copy to `destination`, a new owner-only file, while work goes on.
    ///
    /// Never open the live file to copy it: closing that descriptor drops SQLite's locks.
    pub async fn backup(&self, destination: PathBuf) -> Result<()> {
        let shared = self.shared.clone();
        let copy = move || shared.file.copy_to(&destination);
        if self.shared.file.wal { blocking(copy).await } else { self.read(move |_| copy()).await }
    }

    /// Fails if the database cannot be written now, or has shown damage.
    pub async fn check(&self) -> Result<()> {
        self.write(|db| {
            db.check_room()?;
            // There and back, since SQLite skips the disk for an update that changes nothing.
            let flip = || db.execute("UPDATE index_progress SET last_message = ~last_message", []);
            flip().and_then(|_| flip())
        })
        .await
        .map(drop)
    }

    /// Finishes what is queued and folds the write-ahead log into the file.
    pub async fn close(&self) {
        let mut reader = self.reader.lock().await;
        reader.take();
        let (closer, closed) = oneshot::channel();
        if self.queue.send(Job::Close(closer)).await.is_ok() {
            let _ = closed.await;
        }
    }

    async fn call<T, E, F>(&self, work: F, job: fn(Box<dyn Work>) -> Job) -> Result<T, E>
    where
        F: FnOnce(&Db) -> Result<T, E> + Send + 'static,
        T: Send + 'static,
        E: From<StoreError> + Send + 'static,
    {
        let (caller, reply) = oneshot::channel();
        let call = Call { work: Some(work), outcome: None, caller };
        self.queue.send(job(Box::new(call))).await.map_err(|_| StoreError::Closed)?;
        reply.await.map_err(|_| StoreError::Closed)?
    }
}

async fn blocking<T, E>(work: impl FnOnce() -> Result<T, E> + Send + 'static) -> Result<T, E>
where
    T: Send + 'static,
    E: From<StoreError> + Send + 'static,
{
    tokio::task::spawn_blocking(work).await.map_err(|error| StoreError::Query(error.to_string()))?
}

/// The queries, on loan for the length of one read or transaction.
pub struct Db<'a> {
    pub(crate) connection: &'a Connection,
    pub(crate) shared: &'a Shared,
}

impl Db<'_> {
    pub fn disk_space(&self) -> Result<DiskSpace> {
        self.shared.file.disk_space()
    }

    /// Fails if the file has shown damage, or is no longer the one in the home.
    pub fn check_sound(&self) -> Result<()> {
        self.shared.damage().map_or_else(|| self.shared.file.check_in_place(), Err)
    }

    /// Fails if new work should not be taken on, because it might not be kept.
    pub fn check_room(&self) -> Result<()> {
        self.check_sound()?;
        if self.disk_space().is_ok_and(DiskSpace::is_nearly_full) {
            return Err(StoreError::Full);
        }
        Ok(())
    }

    /// Gives up to `pages` unused pages back to the file system; returns how many it did.
    pub fn shrink(&self, pages: u32) -> Result<usize> {
        Ok(self.all(&format!("PRAGMA incremental_vacuum({pages})"), [], |_| Ok(()))?.len())
    }

    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.with(sql, |statement| statement.execute(params))
    }

    pub(crate) fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with(sql, |statement| statement.query_row(params, read).optional())
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.with(sql, |statement| statement.query_map(params, read)?.collect())
    }

    pub(crate) fn with<T>(
        &self,
        sql: &str,
        work: impl FnOnce(&mut rusqlite::Statement) -> rusqlite::Result<T>,
    ) -> Result<T> {
        let prepared = self.connection.prepare_cached(sql);
        prepared.and_then(|mut statement| work(&mut statement)).map_err(|e| self.shared.note(e))
    }
}

/// Reads a column of JSON text; SQL's NULL is JSON's null.
pub(crate) fn json_column(row: &Row, index: usize) -> rusqlite::Result<Value> {
    let Some(text) = row.get_ref(index)?.as_str_or_null()? else { return Ok(Value::Null) };
    serde_json::from_str(text)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(index, Type::Text, error.into()))
}
