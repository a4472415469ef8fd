//! The one thread that writes. Whatever queued up during a commit shares the next one.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rusqlite::Connection;
use tokio::sync::{mpsc, oneshot};

use super::db::{Db, Shared};
use crate::{Result, StoreError};

const GROUP_SIZE: usize = 128;
/// While another program holds the write lock, reads are served this often.
const LOCK_RETRY: Duration = Duration::from_millis(20);
/// Writes that may wait for that lock.
const MOST_WAITING: usize = 4096;

pub(crate) enum Job {
    Read(Box<dyn Work>),
    Write(Write),
    Close(oneshot::Sender<()>),
}

pub(crate) struct Write {
    pub work: Box<dyn Work>,
    pub sync: bool,
    /// It fails if another program still holds the write lock then.
    pub deadline: Instant,
}

pub(crate) trait Work: Send {
    /// Returns whether what it wrote should be kept.
    fn run(&mut self, db: &Db) -> bool;
    fn reply(self: Box<Self>, commit: Result<()>);
}

/// A caller's closure and the way back to the caller.
pub(crate) struct Call<F, T> {
    pub work: Option<F>,
    pub outcome: Option<Result<T>>,
    pub caller: oneshot::Sender<Result<T>>,
}

impl<F, T> Work for Call<F, T>
where
    F: FnOnce(&Db) -> Result<T> + Send,
    T: Send,
{
    fn run(&mut self, db: &Db) -> bool {
        self.outcome =
            self.work.take().and_then(|work| catch_unwind(AssertUnwindSafe(|| work(db))).ok());
        matches!(self.outcome, Some(Ok(_)))
    }

    fn reply(self: Box<Self>, commit: Result<()>) {
        let outcome = match (self.outcome, commit) {
            (Some(Err(own)), _) => Err(own),
            (_, Err(error)) => Err(error),
            (Some(Ok(value)), Ok(())) => Ok(value),
            (None, Ok(())) => Err(StoreError::Query("it panicked".into())),
        };
        let _ = self.caller.send(outcome);
    }
}

pub(crate) fn serve(connection: Connection, shared: &Shared, mut queue: mpsc::Receiver<Job>) {
    let mut writer = Writer { db: Db::new(&connection, shared), syncing: true };
    let (mut jobs, mut writes, mut closers) = (Vec::new(), Vec::new(), Vec::new());
    loop {
        if !writes.is_empty() {
            jobs.extend(std::iter::from_fn(|| queue.try_recv().ok()).take(GROUP_SIZE));
        } else if queue.blocking_recv_many(&mut jobs, GROUP_SIZE) == 0 {
            break;
        }
        let mut reads = Vec::new();
        for job in jobs.drain(..) {
            match job {
                Job::Read(work) => reads.push(work),
                Job::Write(write) => writes.push(write),
                Job::Close(closer) => {
                    queue.close();
                    closers.push(closer);
                }
            }
        }
        if !writes.is_empty() {
            writer.write(&mut writes);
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
    /// Leaves in `writes` those that go on waiting for another program's lock.
    fn write(&mut self, writes: &mut Vec<Write>) {
        let begun = self.set_syncing(writes.iter().any(|write| write.sync)).and_then(|()| {
            self.db.waiting_at_most(LOCK_RETRY, |connection| {
                connection.prepare_cached("BEGIN IMMEDIATE")?.execute([])
            })
        });
        if begun == Err(StoreError::Locked) {
            let (now, excess) = (Instant::now(), writes.split_off(writes.len().min(MOST_WAITING)));
            for write in writes.extract_if(.., |write| write.deadline <= now).chain(excess) {
                write.work.reply(Err(self.db.shared.note(StoreError::Locked)));
            }
            return;
        }
        let begun = begun.map_err(|error| self.db.shared.note(error));
        let commit = begun.and_then(|_| self.commit(writes));
        // A log that no longer fits into the file cannot be reused, and then not even a deletion
        // can be written.
        if self.db.shared.is_tight.load(Relaxed) {
            self.db.checkpoint(false);
        }
        writes.drain(..).for_each(|write| write.work.reply(commit.clone()));
    }

    fn commit(&self, group: &mut [Write]) -> Result<()> {
        let changes = self.db.connection.total_changes();
        let outcome = self.transact(group);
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
    fn transact(&self, group: &mut [Write]) -> Result<bool> {
        let db = &self.db;
        if let [only] = group {
            return if only.work.run(db) { self.end().map(|()| true) } else { Ok(false) };
        }
        let mut all_kept = true;
        for Write { work, .. } in group {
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
        self.end().map(|()| all_kept)
    }

    /// The counts are out before any caller hears of the commit.
    fn end(&self) -> Result<()> {
        let counts = self.db.counts()?;
        self.db.execute("COMMIT", [])?;
        *self.db.shared.counts.lock() = counts;
        Ok(())
    }
}
