//! A connection, and what all of a database's connections share.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use hermes_core::Time;
use parking_lot::Mutex;
use rusqlite::{Connection, OptionalExtension, Params, Row};

use super::file::{DatabaseFile, LOCK_PATIENCE};
use crate::{Counts, DiskSpace, Result, StoreError};

/// SQLite folds the write-ahead log into the file at 4 MiB, which one commit can overshoot.
const LOG_BYTES: u64 = 6 << 20;

/// What the handles and the thread share.
#[derive(Debug)]
pub(crate) struct Shared {
    pub file: DatabaseFile,
    /// The latest failure of the disk or the file.
    fault: Mutex<Option<StoreError>>,
    pub counts: Mutex<Counts>,
    /// At the last look, the disk might soon have had no room for what the write-ahead log holds.
    pub is_tight: AtomicBool,
}

impl Shared {
    pub fn new(file: DatabaseFile) -> Arc<Self> {
        let (fault, counts, is_tight) = Default::default();
        Arc::new(Self { file, fault, counts, is_tight })
    }

    pub fn fault(&self) -> Option<StoreError> {
        self.fault.lock().clone()
    }

    pub fn damage(&self) -> Option<StoreError> {
        self.fault().filter(is_lasting)
    }

    /// Remembers an error that is about the database rather than about one query.
    pub fn note(&self, error: impl Into<StoreError>) -> StoreError {
        let error = error.into();
        let mut fault = self.fault.lock();
        let is_known = matches!(&*fault, Some(known) if *known == error || is_lasting(known));
        if !is_known && !matches!(error, StoreError::Query(_)) {
            tracing::error!("{error}");
            *fault = Some(error.clone());
        }
        error
    }

    pub fn note_success(&self) {
        self.fault.lock().take_if(|fault| !is_lasting(fault));
    }
}

/// Damage stays where it is, however many other pages are written.
fn is_lasting(error: &StoreError) -> bool {
    matches!(error, StoreError::Damaged(_))
}

/// The queries, on loan for the length of one read or transaction.
pub(crate) struct Db<'a> {
    pub connection: &'a Connection,
    pub shared: &'a Shared,
    /// Set once nobody waits for the result.
    pub abandoned: Option<&'a AtomicBool>,
}

impl<'a> Db<'a> {
    pub fn new(connection: &'a Connection, shared: &'a Shared) -> Self {
        Self { connection, shared, abandoned: None }
    }

    pub fn check_wanted(&self) -> Result<()> {
        match self.abandoned {
            Some(flag) if flag.load(Relaxed) => Err(StoreError::Query("it was given up".into())),
            _ => Ok(()),
        }
    }

    /// Runs `work` with less patience than usual for another connection's lock.
    pub fn waiting_at_most<T>(
        &self,
        patience: Duration,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.connection.busy_timeout(patience)?;
        let outcome = work(self.connection);
        self.connection.busy_timeout(LOCK_PATIENCE)?;
        Ok(outcome?)
    }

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
        let Ok(space) = self.disk_space() else { return Ok(()) };
        let free_bytes = space.free_bytes.saturating_sub(LOG_BYTES);
        self.shared.is_tight.store(DiskSpace { free_bytes, ..space }.is_nearly_full(), Relaxed);
        if space.is_nearly_full() {
            return Err(StoreError::Full);
        }
        Ok(())
    }

    pub fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        self.with(sql, |statement| statement.execute(params))
    }

    pub fn first<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.with(sql, |statement| statement.query_row(params, read).optional())
    }

    pub fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.with(sql, |statement| statement.query_map(params, read)?.collect())
    }

    pub fn with<T>(
        &self,
        sql: &str,
        work: impl FnOnce(&mut rusqlite::Statement) -> rusqlite::Result<T>,
    ) -> Result<T> {
        self.check_wanted()?;
        let prepared = self.connection.prepare_cached(sql);
        prepared.and_then(|mut statement| work(&mut statement)).map_err(|e| self.shared.note(e))
    }
}

/// Reads a column of text as an id.
pub(crate) fn id<T: From<String>>(row: &Row, index: usize) -> rusqlite::Result<T> {
    row.get::<_, String>(index).map(T::from)
}

pub(crate) fn optional_id<T: From<String>>(row: &Row, index: usize) -> rusqlite::Result<Option<T>> {
    Ok(row.get::<_, Option<String>>(index)?.map(T::from))
}

pub(crate) fn time(row: &Row, index: usize) -> rusqlite::Result<Time> {
    row.get::<_, f64>(index).map(Time::from)
}

pub(crate) fn optional_time(row: &Row, index: usize) -> rusqlite::Result<Option<Time>> {
    Ok(row.get::<_, Option<f64>>(index)?.map(Time::from))
}
