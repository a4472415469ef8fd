//! The connections that operations share. One that is not given back, as its operation was
//! dropped or its link failed, is closed, and that ends its transaction.

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit, watch};

use super::address::Address;
use super::db::Db;
use super::schema::Schema;
use crate::{Result, StoreError};

const SIZE: usize = 8;

pub(super) struct Pool {
    pub address: Address,
    pub schema: Schema,
    /// Holds the cause from a renewal of the lease that failed to the next that works.
    pub away: watch::Sender<Option<StoreError>>,
    places: Semaphore,
    idle: Mutex<Vec<Db>>,
}

pub(super) struct Loan<'a> {
    pub db: Db,
    pool: &'a Pool,
    _place: SemaphorePermit<'a>,
}

impl Pool {
    pub fn new(address: Address, schema: Schema) -> Self {
        let (away, idle) = Default::default();
        Self { address, schema, away, places: Semaphore::new(SIZE), idle }
    }

    pub async fn take(&self) -> Result<Loan<'_>> {
        let _place = self.places.acquire().await.map_err(|_| StoreError::Closed)?;
        if let Some(cause) = self.away.borrow().clone() {
            return Err(cause);
        }
        let idle = std::iter::from_fn(|| self.idle.lock().pop()).find(|db| !db.is_closed());
        let db = match idle {
            Some(db) => db,
            None => {
                Db::connect(&self.address, self.schema.clone(), Some(self.away.subscribe())).await?
            }
        };
        Ok(Loan { db, pool: self, _place })
    }

    /// A connection outside the pool, which goes on trying while the database is away.
    pub async fn dedicated(&self) -> Result<Db> {
        Db::connect(&self.address, self.schema.clone(), None).await
    }

    /// What broke one connection has often broken them all.
    pub fn forget_idle(&self) {
        self.idle.lock().clear();
    }

    pub fn close(&self) {
        self.places.close();
        self.forget_idle();
    }
}

impl Loan<'_> {
    pub fn give_back(self) {
        if !self.pool.places.is_closed() {
            self.pool.idle.lock().push(self.db);
        }
    }
}
