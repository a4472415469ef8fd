//! Brings what Python Hermes keeps in a profile's home into hermesd's store and settings.
//!
//! Python's files are only read. The store has a mark for each thing that was brought in, so a
//! second import, or one that was broken off, adds only what is missing.

mod copies;
mod database;
mod error;
#[cfg(test)]
mod fuzz;
mod importer;
mod jobs;
mod json_file;
mod keys;
mod message;
mod report;
mod responses;
mod session_record;
mod sessions;
mod transcript;
mod webhooks;

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use hermes_runs::{Runs, UserRuns};
use hermes_store::ImportMark;
use tokio::sync::{Mutex, mpsc};

use self::database::Database;
pub use self::error::{Error, Result};
use self::importer::Importer;
pub use self::report::{Counts, Note, NoteKind, Report};
pub use self::sessions::FILE as SESSIONS_FILE;

/// Its position is the newest message that state.db had when an import last came to its end.
const FINISHED: &str = "finished";

/// Imports one profile, for as long as somebody receives `reports`. A dry run reads and reports
/// the same, and stores nothing.
pub async fn import(
    runs: UserRuns,
    dry_run: bool,
    reports: mpsc::Sender<Report>,
) -> Result<Counts> {
    // One that was interrupted may still be storing its last batch.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::const_new(());
    let turn = ONE_AT_A_TIME.lock().await;
    let work = move || {
        let _turn = turn;
        let mut importer = Importer::new(runs, dry_run, reports);
        let position = sessions::newest_message(importer.home());
        // Keys come first: they are then masked in the history, and a job that is due has them.
        keys::import(&mut importer)?;
        importer.masker = importer.runs.snapshot().masker().clone();
        let renamed = sessions::import(&mut importer)?;
        responses::import(&mut importer, &renamed)?;
        webhooks::import(&mut importer)?;
        jobs::import(&mut importer)?;
        if !importer.has_held_back {
            importer.set_mark(ImportMark { name: FINISHED.to_owned(), position })?;
        }
        Ok(importer.counts)
    };
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::Abandoned)?
}

/// Python's files in the profile's home, unless they have been imported and no message is newer.
pub async fn waiting_files(runs: &Runs) -> Result<Vec<&'static str>> {
    let home = runs.profile().home().to_owned();
    let mut files = Vec::new();
    for name in [sessions::FILE, responses::FILE, jobs::FILE, webhooks::FILE, keys::FILE] {
        if tokio::fs::metadata(home.join(name)).await.is_ok_and(|it| it.is_file() && it.len() > 0) {
            files.push(name);
        }
    }
    if !files.is_empty()
        && let Some(position) = runs.store().imports().mark(FINISHED).await?
    {
        let newest = tokio::task::spawn_blocking(move || sessions::newest_message(&home)).await;
        let has_newer = newest.is_ok_and(|newest| newest > position);
        files.retain(|name| *name == sessions::FILE && has_newer);
    }
    Ok(files)
}

/// Writes a consistent, owner-only copy of the home's state.db. False if it has none.
pub async fn copy_sessions(home: &Path, destination: &Path) -> io::Result<bool> {
    let (home, destination) = (home.to_owned(), destination.to_owned());
    let copy = move || {
        let opened = Database::open(&home, sessions::FILE).map_err(io::Error::other)?;
        let Some(database) = opened else { return Ok(false) };
        database.copy_to(&destination).map_err(io::Error::other)?;
        database.check_unchanged().map_err(io::Error::other)?;
        fs::set_permissions(&destination, Permissions::from_mode(0o600)).map(|()| true)
    };
    tokio::task::spawn_blocking(copy).await?
}

/// Whether jobs have been imported that Python's gateway, which is running, fires too.
pub async fn jobs_fire_twice(runs: &Runs) -> Result<bool> {
    let snapshot = runs.profile().snapshot();
    let shared = tokio::task::spawn_blocking(move || jobs::fired_by_python(&snapshot)).await;
    for mark in shared.unwrap_or_default() {
        if runs.store().imports().mark(&mark).await?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
