//! Moving a profile from one kind of store to the other.

use std::sync::Arc;

use hermes_config::Profile;
use hermes_store::{CopyError, Report, copy_to_postgres, copy_to_sqlite};

use crate::{Error, Result, Runtime, database};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StoreKind {
    Sqlite,
    Postgres,
}

/// Keeps a profile's store closed.
struct Copying<'a>(&'a Runtime, &'a str);

impl Drop for Copying<'_> {
    fn drop(&mut self) {
        self.0.copying.lock().remove(self.1);
    }
}

impl Runtime {
    /// Copies between `hermesd.db` and the database of `database.url`. Meanwhile the profile
    /// refuses work; afterwards it has the store that its settings choose.
    pub async fn copy_store(
        self: &Arc<Self>,
        profile: &Arc<Profile>,
        to: StoreKind,
        report: Report<'_>,
    ) -> Result<()> {
        let postgres = database::open_postgres(profile).await?.ok_or(Error::NoDatabaseUrl)?;
        let (name, home) = (profile.name(), profile.home());
        if !self.copying.lock().insert(name.to_owned()) {
            return Err(Error::Copying);
        }
        let _copying = Copying(self, name);
        // This waits for an opening that is under way, and starts none.
        if let Ok(runs) = self.profile(Some(name)).await {
            if let live @ 1.. = runs.live_count() {
                return Err(CopyError::LiveRuns(live).into());
            }
            // A task of its own, so that a caller who leaves cannot leave it half closed.
            let (runtime, name) = (self.clone(), name.to_owned());
            let closed = tokio::spawn(async move { runtime.close_profile(&name).await });
            closed.await.map_err(|error| Error::Internal(error.to_string()))?;
        }
        let files = match to {
            StoreKind::Postgres => {
                copy_to_postgres(home, database::journal_mode(profile), &postgres, report).await?;
                hermes_agent::share_files(profile, &postgres).await
            }
            StoreKind::Sqlite => {
                copy_to_sqlite(&postgres, home, report).await?;
                hermes_agent::unshare_files(Arc::new(postgres), profile).await
            }
        };
        files.map_err(|error| Error::FilesNotCopied(error.to_string()))
    }
}
