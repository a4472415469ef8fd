//! Which store a profile has.

use std::sync::Arc;
use std::time::Duration;

use hermes_config::keys::storage;
use hermes_config::{DEFAULT_PROFILE, Profile, Snapshot};
use hermes_store::{JournalMode, Postgres, PostgresOptions, Sqlite, Store};

use crate::{Error, Result, Runs};

pub(crate) async fn open(profile: &Profile) -> Result<Arc<dyn Store>> {
    Ok(match open_postgres(profile).await? {
        Some(postgres) => Arc::new(postgres),
        None => Arc::new(Sqlite::open(profile.home(), journal_mode(profile)).await?),
    })
}

pub(crate) fn journal_mode(profile: &Profile) -> JournalMode {
    match profile.snapshot().get(&storage::JOURNAL_MODE) {
        storage::JournalMode::Auto => JournalMode::Auto,
        storage::JournalMode::Wal => JournalMode::Wal,
        storage::JournalMode::Delete => JournalMode::Delete,
    }
}

/// `None` if the settings name no server.
pub(crate) async fn open_postgres(profile: &Profile) -> Result<Option<Postgres>> {
    let snapshot = profile.snapshot();
    let Some(url) = snapshot.get(&storage::DATABASE_URL) else { return Ok(None) };
    let options = PostgresOptions {
        url,
        profile: Some(profile.name().to_owned()).filter(|name| name != DEFAULT_PROFILE),
        home: profile.home().to_owned(),
        lease: Duration::from_secs(snapshot.get(&storage::LEASE_SECONDS)),
    };
    Ok(Some(Postgres::open(options).await?))
}

impl Runs {
    /// Fails if the settings now choose the other kind of store, which would lack a run accepted here.
    pub(crate) fn check_store_choice(&self, snapshot: &Snapshot) -> Result<()> {
        match snapshot.is_set(&storage::DATABASE_URL) == self.store.replicas().is_some() {
            true => Ok(()),
            false => Err(Error::StoreChanged),
        }
    }
}
