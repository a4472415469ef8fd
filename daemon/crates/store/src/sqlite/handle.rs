//! The way from async callers to the database's threads.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use rusqlite::{Connection, InterruptHandle};
use tokio::sync::{Mutex, mpsc, oneshot};

use super::db::{Db, Shared};
use super::file::{DatabaseFile, JournalMode, LOCK_PATIENCE};
use super::writer::{self, Call, Job, Work, Write};
use crate::{Result, StoreError, blocking};

const QUEUE_LENGTH: usize = 1024;

/// One profile's database. Clones share it; it closes with the last of them.
#[derive(Debug, Clone)]
pub struct Sqlite {
    queue: mpsc::Sender<Job>,
    pub(super) shared: Arc<Shared>,
    /// For lists and transcripts.
    lists: Reader,
    /// Apart from those, so that a slow search holds up nothing else.
    searches: Reader,
}

/// A connection for long reads, opened when first needed.
type Reader = Arc<Mutex<Option<Connection>>>;

/// What is done with a connection on another thread.
pub(super) trait Query<T>: FnOnce(&Db) -> Result<T> + Send + 'static {}

impl<T, F: FnOnce(&Db) -> Result<T> + Send + 'static> Query<T> for F {}

impl Sqlite {
    /// Opens or creates `hermesd.db` in `home`. A damaged or newer one is refused, untouched.
    pub async fn open(home: &Path, mode: JournalMode) -> Result<Self> {
        let home = home.to_owned();
        let (queue, jobs) = mpsc::channel(QUEUE_LENGTH);
        let (report, opened) = oneshot::channel();
        let open = move || {
            let (file, connection) = DatabaseFile::open(&home, mode)?;
            let shared = Shared::new(file);
            *shared.counts.lock() = Db::new(&connection, &shared).counts()?;
            Ok::<_, StoreError>((shared, connection))
        };
        std::thread::Builder::new().name("store".into()).spawn(move || match open() {
            Ok((shared, connection)) => {
                let _ = report.send(Ok(shared.clone()));
                writer::serve(connection, &shared, jobs);
            }
            Err(error) => drop(report.send(Err(error))),
        })?;
        let shared = opened.await.map_err(|_| StoreError::Closed)??;
        Ok(Self { queue, shared, lists: Arc::default(), searches: Arc::default() })
    }

    /// A short read, outside any transaction, on the writer's thread.
    pub(super) async fn read<T: Send + 'static>(&self, work: impl Query<T>) -> Result<T> {
        self.call(work, Job::Read).await
    }

    /// A transaction, undone if `work` fails. Transactions run one at a time.
    pub(super) async fn write<T: Send + 'static>(&self, work: impl Query<T>) -> Result<T> {
        self.write_with(false, LOCK_PATIENCE, work).await
    }

    /// With `sync` it survives a power cut too. `patience` is for another program's lock.
    pub(super) async fn write_with<T: Send + 'static>(
        &self,
        sync: bool,
        patience: Duration,
        work: impl Query<T>,
    ) -> Result<T> {
        let deadline = Instant::now() + patience;
        self.call(work, |work| Job::Write(Write { work, sync, deadline })).await
    }

    /// A read that may take long, from one consistent view, which does not hold up writes.
    pub(super) async fn scan<T: Send + 'static>(&self, work: impl Query<T>) -> Result<T> {
        self.scan_on(&self.lists, work).await
    }

    pub(super) async fn scan_for_search<T: Send + 'static>(
        &self,
        work: impl Query<T>,
    ) -> Result<T> {
        self.scan_on(&self.searches, work).await
    }

    async fn scan_on<T: Send + 'static>(&self, reader: &Reader, work: impl Query<T>) -> Result<T> {
        let waiter = Waiter(Arc::default());
        let scan = waiter.0.clone();
        if !self.shared.file.wal {
            return self.read(move |db| scan.run(db.connection, db.shared, work)).await;
        }
        let mut reader = reader.clone().lock_owned().await;
        if self.queue.is_closed() {
            return Err(StoreError::Closed);
        }
        let shared = self.shared.clone();
        blocking(move || {
            let connection = match &mut *reader {
                Some(connection) => connection,
                unopened => unopened.insert(shared.file.reader()?),
            };
            let view = connection.transaction()?;
            scan.run(&view, &shared, work)
        })
        .await
    }

    /// Finishes what is queued and folds the write-ahead log into the file.
    pub(super) async fn close_file(&self) {
        let mut readers = [self.lists.lock().await, self.searches.lock().await];
        readers.iter_mut().for_each(|reader| drop(reader.take()));
        let (closer, closed) = oneshot::channel();
        if self.queue.send(Job::Close(closer)).await.is_ok() {
            let _ = closed.await;
        }
    }

    async fn call<T: Send + 'static>(
        &self,
        work: impl Query<T>,
        job: impl FnOnce(Box<dyn Work>) -> Job,
    ) -> Result<T> {
        let (caller, reply) = oneshot::channel();
        let call = Call { work: Some(work), outcome: None, caller };
        self.queue.send(job(Box::new(call))).await.map_err(|_| StoreError::Closed)?;
        reply.await.map_err(|_| StoreError::Closed)?
    }
}

/// A long read that its caller can give up.
#[derive(Default)]
struct Scan {
    abandoned: AtomicBool,
    /// Present only while it runs, so that no later read is interrupted in its place.
    running: parking_lot::Mutex<Option<InterruptHandle>>,
}

impl Scan {
    fn run<T>(&self, connection: &Connection, shared: &Shared, work: impl Query<T>) -> Result<T> {
        *self.running.lock() = Some(connection.get_interrupt_handle());
        let outcome = work(&Db { connection, shared, abandoned: Some(&self.abandoned) });
        self.running.lock().take();
        outcome
    }
}

struct Waiter(Arc<Scan>);

impl Drop for Waiter {
    fn drop(&mut self) {
        self.0.abandoned.store(true, Relaxed);
        self.0.running.lock().iter().for_each(InterruptHandle::interrupt);
    }
}
