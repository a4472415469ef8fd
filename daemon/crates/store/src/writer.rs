//! The one thread that writes. Whatever queued up during a commit shares the next one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot};

use crate::file::DatabaseFile;
use crate::{Db, Result, StoreError};

const GROUP_SIZE: usize = 128;

pub(crate) enum Job {
    Read(Box<dyn Work>),
    Write { work: Box<dyn Work>, sync: bool },
    Close(oneshot::Sender<()>),
}

pub(crate) trait Work: Send {
    /// Returns whether what it wrote should be kept.
    fn run(&mut self, db: &Db) -> bool;
    fn reply(self: Box<Self>, commit: Result<()>);
}

/// A caller's closure and the way back to the caller.
pub(crate) struct Call<F, T, E> {
    pub work: Option<F>,
    pub outcome: Option<Result<T, E>>,
    pub caller: oneshot::Sender<Result<T, E>>,
}

impl<F, T, E> Work for Call<F, T, E>
where
    F: FnOnce(&Db) -> Result<T, E> + Send,
    T: Send,
    E: From<StoreError> + Send,
{
    fn run(&mut self, db: &Db) -> bool {
        self.outcome =
            self.work.take().and_then(|work| catch_unwind(AssertUnwindSafe(|| work(db))).ok());
        matches!(self.outcome, Some(Ok(_)))
    }

    fn reply(self: Box<Self>, commit: Result<()>) {
        let outcome = match (self.outcome, commit) {
            (Some(Err(own)), _) => Err(own),
            (_, Err(error)) => Err(error.into()),
            (Some(Ok(value)), Ok(())) => Ok(value),
            (None, Ok(())) => Err(StoreError::Query("it panicked".into()).into()),
        };
        let _ = self.caller.send(outcome);
    }
}

/// What the handles and the thread share.
#[derive(Debug)]
pub(crate) struct Shared {
    pub file: DatabaseFile,
    /// The latest failure of the disk or the file.
    fault: Mutex<Option<StoreError>>,
}

impl Shared {
    pub fn new(file: DatabaseFile) -> Arc<Self> {
        Arc::new(Self { file, fault: Mutex::default() })
    }

    fn fault(&self) -> Option<StoreError> {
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

    fn note_success(&self) {
        self.fault.lock().take_if(|fault| !is_lasting(fault));
    }
}

/// Damage stays where it is, however many other pages are written.
fn is_lasting(error: &StoreError) -> bool {
    matches!(error, StoreError::Damaged(_))
}

pub(crate) fn serve(connection: Connection, shared: &Shared, mut queue: mpsc::Receiver<Job>) {
    let mut writer = Writer { db: Db { connection: &connection, shared }, syncing: true };
    let (mut jobs, mut closers) = (Vec::new(), Vec::new());
    while queue.blocking_recv_many(&mut jobs, GROUP_SIZE) > 0 {
        let (mut writes, mut reads, mut must_sync) = (Vec::new(), Vec::new(), false);
        for job in jobs.drain(..) {
            match job {
                Job::Read(work) => reads.push(work),
                Job::Write { work, sync } => {
                    must_sync |= sync;
                    writes.push(work);
                }
                Job::Close(closer) => {
                    queue.close();
                    closers.push(closer);
                }
            }
        }
        if !writes.is_empty() {
            let commit = writer.commit(&mut writes, must_sync);
            writes.into_iter().for_each(|work| work.reply(commit.clone()));
        }
        // After the commit, so that no one reads what might yet be rolled back.
        for mut work in reads {
            work.run(&writer.db);
            work.reply(Ok(()));
        }
    }
    drop(connection);
    drop(closers);
}

struct Writer<'a> {
    db: Db<'a>,
    syncing: bool,
}

impl Writer<'_> {
    fn commit(&mut self, group: &mut [Box<dyn Work>], sync: bool) -> Result<()> {
        let changes = self.db.connection.total_changes();
        let outcome = self.set_syncing(sync).and_then(|()| self.transact(group));
        if !self.db.connection.is_autocommit() {
            let _ = self.db.connection.execute_batch("ROLLBACK");
        }
        if outcome == Ok(true) && self.db.connection.total_changes() > changes {
            self.db.shared.note_success();
        }
        outcome.map(drop)
    }

    /// In WAL mode an unsynced commit survives the death of the process, though not of the
    /// machine. A rollback journal is only safe when it is always synced.
    fn set_syncing(&mut self, sync: bool) -> Result<()> {
        let sync = sync || !self.db.shared.file.wal;
        if sync != self.syncing {
            let level = if sync { "FULL" } else { "NORMAL" };
            self.db.connection.pragma_update(None, "synchronous", level)?;
            self.syncing = sync;
        }
        Ok(())
    }

    /// Returns whether every member of the group succeeded.
    fn transact(&self, group: &mut [Box<dyn Work>]) -> Result<bool> {
        let db = &self.db;
        db.execute("BEGIN IMMEDIATE", [])?;
        if let [only] = group {
            return if only.run(db) { db.execute("COMMIT", []).map(|_| true) } else { Ok(false) };
        }
        let mut all_kept = true;
        for work in group {
            db.execute("SAVEPOINT member", [])?;
            let keep = work.run(db);
            if db.connection.is_autocommit() {
                // A full or failing disk makes SQLite abandon the whole transaction.
                return Err(db.shared.fault().unwrap_or(StoreError::Query("rolled back".into())));
            }
            if !keep {
                all_kept = false;
                db.execute("ROLLBACK TO member", [])?;
            }
            db.execute("RELEASE member", [])?;
        }
        db.execute("COMMIT", []).map(|_| all_kept)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Db, JournalMode, Session, Store, StoreError};

    #[tokio::test]
    async fn a_full_database_fails_writes_keeps_what_it_had_and_recovers() {
        let home = tempfile::tempdir().unwrap();
        let store = Store::open(home.path(), JournalMode::Auto).await.unwrap();
        let limit = |pages: u32| {
            store.read(move |db: &Db| {
                db.all(&format!("PRAGMA max_page_count = {pages}"), [], |_| Ok(()))
            })
        };
        let add = |id, bytes| {
            let system_prompt = Some("x".repeat(bytes));
            let session = Session { system_prompt, ..Session::new(id, "cli") };
            store.write(move |db| db.insert_session(&session))
        };
        add("before", 1).await.unwrap();

        limit(1).await.unwrap();
        let both = tokio::join!(add("a", 1 << 20), add("b", 1 << 20));
        assert_eq!(both, (Err(StoreError::Full), Err(StoreError::Full)));
        assert!(store.read(|db| db.session("before")).await.unwrap().is_some());

        limit(1 << 20).await.unwrap();
        add("a", 1 << 20).await.unwrap();
        store.check().await.unwrap();
    }
}
