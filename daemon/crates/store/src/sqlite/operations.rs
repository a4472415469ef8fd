//! The store's interface on SQLite: which thread and transaction each operation gets.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hermes_core::{
    Actor, Event, OnRestart, Principal, Reason, Run, RunId, SessionId, Signal, SignalError,
    StoredMessage, Time,
};
use serde_json::Value;

use super::db::Db;
use super::file::LOCK_PATIENCE;
use super::handle::{Query, Sqlite};
use crate::RunSearch;
use crate::rows::audit;
use crate::{Accounts, blocking};
use crate::{
    Admission, Bookmark, Claim, ClaimRequest, Claims, Commit, Committed, Counts, DiskSpace,
    FilePiece, Finish, Finished, Fork, IdleSessions, KeyedRun, Lease, Loaded, MessageRange, Phase,
    Refusal, Response, ResponseName, Result, Rewind, RunFile, RunFilter, RunSet, RunStore,
    SearchHit, SearchQuery, SearchScope, Session, SessionChange, SessionFilter, SessionName,
    SessionStore, Signalled, Upkeep,
};

/// What one transaction of upkeep takes on, so that a backlog does not hold up new runs.
const RUNS_STEP: u32 = 100;
const SESSIONS_STEP: usize = 20;
const PAGES_STEP: u32 = 100;
/// How long a health check waits for another program's lock.
const CHECK_PATIENCE: Duration = Duration::from_millis(100);

impl Sqlite {
    /// A write that is synced if it may concern a run that can resume.
    async fn write_for_resumable<T: Send + 'static>(&self, work: impl Query<T>) -> Result<T> {
        let sync = self.counts().of(|_, _, on_restart| on_restart == OnRestart::Resume) > 0;
        self.write_with(sync, LOCK_PATIENCE, work).await
    }

    /// A write that frees space, and so must work on a full disk if at all possible.
    pub(super) async fn write_to_free<T: Send + 'static>(&self, work: impl Query<T>) -> Result<T> {
        self.read(|db| Ok(db.is_short_of_space().then(|| db.checkpoint(false)))).await?;
        self.write(work).await
    }
}

#[async_trait]
impl RunStore for Sqlite {
    fn counts(&self) -> Counts {
        self.shared.counts.lock().clone()
    }

    fn outbox(&self) -> &dyn crate::OutboxStore {
        self
    }

    fn accounts(&self) -> &dyn Accounts {
        self
    }

    fn imports(&self) -> &dyn crate::Imports {
        self
    }

    async fn recover(&self) -> Result<()> {
        if self.counts().total() == 0 {
            return Ok(());
        }
        self.write_for_resumable(|db| db.recover()).await
    }

    async fn admit(&self, owner: &Principal, admission: Admission) -> Result<Option<Claim>> {
        let owner = owner.clone();
        self.write_with(admission.sync, LOCK_PATIENCE, move |db| {
            let claim = db.admit(&owner, &admission)?;
            Ok(claim.map(|claim| Claim { loaded: admission.into_loaded(), ..claim }))
        })
        .await
    }

    async fn claim(&self, request: ClaimRequest) -> Result<Claims> {
        self.write_for_resumable(move |db| db.claim(request)).await
    }

    async fn load(&self, lease: &Lease) -> Result<Loaded> {
        let lease = lease.clone();
        self.read(move |db| {
            // One lock on the file for all of its queries.
            let _view = db.connection.unchecked_transaction().map_err(|e| db.shared.note(e))?;
            db.load(&lease)
        })
        .await
    }

    async fn commit(&self, lease: &Lease, commit: Commit) -> Result<Committed> {
        let lease = lease.clone();
        self.write_with(commit.sync, LOCK_PATIENCE, move |db| db.commit(&lease, &commit)).await
    }

    async fn release(&self, lease: &Lease, events: Vec<Arc<Event>>, park: bool) -> Result<()> {
        let lease = lease.clone();
        self.write(move |db| db.release(&lease, &events, park)).await
    }

    async fn finish(&self, lease: &Lease, finish: Finish) -> Result<Finished> {
        // If a power cut undid it, the run would go on after it was seen to end.
        let (lease, sync) = (lease.clone(), finish.run.on_restart == OnRestart::Resume);
        self.write_with(sync, LOCK_PATIENCE, move |db| db.finish(&lease, &finish)).await
    }

    async fn signal(
        &self,
        owner: &Principal,
        id: &str,
        signal: Signal,
        by: Option<Actor>,
    ) -> Result<Signalled> {
        let (owner, id) = (owner.clone(), id.to_owned());
        self.write_for_resumable(move |db| {
            let (run, _) = db.require_run(&owner, &id)?;
            if run.status.is_terminal() && matches!(signal, Signal::Steer(_)) {
                return Err(Refusal::Signal(SignalError::NotAcceptingSteer(run.status)).into());
            }
            let (inbox, settled) = db.signal(&id, run.kind, signal.clone())?;
            let signalled = Signalled { run: db.require_run(&owner, &id)?.0, inbox, settled };
            db.record(&audit::of_signal(by.as_ref(), &owner, &signal, &signalled))?;
            Ok(signalled)
        })
        .await
    }

    async fn stop_runs(
        &self,
        set: RunSet,
        reason: Reason,
        by: Option<Actor>,
    ) -> Result<Vec<RunId>> {
        self.write_for_resumable(move |db| {
            let stopped = db.stop_runs(&set, &reason)?;
            db.record(&audit::of_stops(by.as_ref(), &stopped)).map(|()| stopped)
        })
        .await
    }

    async fn run(&self, owner: &Principal, id: &str) -> Result<Option<Run>> {
        let (owner, id) = (owner.clone(), id.to_owned());
        self.read(move |db| Ok(db.run(&owner, &id)?.map(|(run, _)| run))).await
    }

    async fn run_with_key(&self, owner: &Principal, key: &str) -> Result<Option<KeyedRun>> {
        let (owner, key) = (owner.clone(), key.to_owned());
        self.read(move |db| db.run_with_key(&owner, &key)).await
    }

    async fn runs(&self, owner: &Principal, filter: RunFilter) -> Result<Vec<Run>> {
        let (owner, is_short) = (owner.clone(), filter.id_prefix.is_some());
        let list = move |db: &Db| db.runs(&owner, &filter);
        if is_short { self.read(list).await } else { self.scan(list).await }
    }

    async fn index_runs(&self) -> Result<()> {
        while self.write(|db| db.index_more_runs()).await? {}
        Ok(())
    }

    async fn search_runs(&self, owner: &Principal, search: RunSearch) -> Result<Vec<Run>> {
        let owner = owner.clone();
        self.scan(move |db| db.search_runs(&owner, &search)).await
    }

    async fn events(&self, owner: &Principal, id: &str, from: u64) -> Result<Vec<Event>> {
        let (owner, id) = (owner.clone(), id.to_owned());
        self.read(move |db| db.events(&owner, &id, from)).await
    }

    async fn save_files(&self, lease: &Lease, pieces: Vec<FilePiece>) -> Result<()> {
        let lease = lease.clone();
        self.write(move |db| db.save_files(&lease, &pieces)).await
    }

    async fn file_piece(
        &self,
        owner: &Principal,
        id: &str,
        file: &RunFile,
        number: u32,
    ) -> Result<Option<Vec<u8>>> {
        let (owner, id, name) = (owner.clone(), id.to_owned(), file.key());
        self.read(move |db| db.file_piece(&owner, &id, &name, number)).await
    }
}

#[async_trait]
impl SessionStore for Sqlite {
    async fn session(&self, owner: &Principal, name: SessionName) -> Result<Option<Session>> {
        let owner = owner.clone();
        self.read(move |db| db.session(&owner, &name)).await
    }

    async fn sessions(&self, owner: &Principal, filter: SessionFilter) -> Result<Vec<Session>> {
        let is_short = filter.idle_with_digest.is_some() || filter.id_prefix.is_some();
        let owner = owner.clone();
        let list = move |db: &Db| db.sessions(&owner, &filter);
        if is_short { self.read(list).await } else { self.scan(list).await }
    }

    async fn create_session(
        &self,
        owner: &Principal,
        session: Session,
        fork: Option<Fork>,
    ) -> Result<Session> {
        let owner = owner.clone();
        self.write(move |db| {
            db.check_room()?;
            db.insert_session(&owner, &session, fork.as_ref())?;
            db.require_session(&owner, &session.id)
        })
        .await
    }

    async fn change_session(
        &self,
        owner: &Principal,
        id: &str,
        change: SessionChange,
    ) -> Result<Session> {
        let (owner, id) = (owner.clone(), id.to_owned());
        self.write(move |db| db.change_session(&owner, &id, change)).await
    }

    async fn delete_session(&self, owner: &Principal, id: &str) -> Result<Session> {
        let (owner, id) = (owner.clone(), id.to_owned());
        self.write_to_free(move |db| db.delete_session(&owner, &id)).await
    }

    async fn rewind_session(&self, owner: &Principal, id: &str, rewind: Rewind) -> Result<()> {
        let (owner, id) = (owner.clone(), id.to_owned());
        self.write(move |db| db.rewind(&owner, &id, &rewind)).await
    }

    async fn messages(
        &self,
        owner: &Principal,
        session: &str,
        range: MessageRange,
    ) -> Result<Vec<StoredMessage>> {
        let (owner, session) = (owner.clone(), session.to_owned());
        let is_short = matches!(range, MessageRange::OfRun(_));
        let list = move |db: &Db| {
            db.require_session(&owner, &session)?;
            db.messages(&session, &range)
        };
        if is_short { self.read(list).await } else { self.scan(list).await }
    }

    async fn session_state(
        &self,
        owner: &Principal,
        session: &str,
        key: &str,
    ) -> Result<Option<Value>> {
        let (owner, session, key) = (owner.clone(), session.to_owned(), key.to_owned());
        self.read(move |db| {
            db.require_session(&owner, &session)?;
            Ok(db.session_state(&session, Some(&key))?.remove(&key))
        })
        .await
    }

    async fn search(
        &self,
        owner: &Principal,
        scope: SearchScope,
        query: SearchQuery,
    ) -> Result<Vec<SearchHit>> {
        while self.write(|db| db.index_more()).await? {}
        let owner = owner.clone();
        self.scan_for_search(move |db| db.search(&owner, &scope, &query)).await
    }

    async fn bookmarks(
        &self,
        owner: &Principal,
        digest: Vec<u8>,
        limit: u32,
    ) -> Result<Vec<Bookmark>> {
        let owner = owner.clone();
        self.read(move |db| db.bookmarks(&owner, &digest, limit)).await
    }

    async fn response(&self, owner: &Principal, name: ResponseName) -> Result<Option<Response>> {
        let owner = owner.clone();
        self.read(move |db| db.response(&owner, &name)).await
    }

    async fn touch_response(&self, owner: &Principal, id: &str) -> Result<()> {
        // Reading a response must not wait for a lock.
        let (owner, id) = (owner.clone(), id.to_owned());
        self.write_with(false, Duration::ZERO, move |db| db.touch_response(&owner, &id)).await
    }

    async fn delete_response(&self, owner: &Principal, id: &str) -> Result<bool> {
        let (owner, id) = (owner.clone(), id.to_owned());
        self.write_to_free(move |db| db.delete_response(&owner, &id)).await
    }
}

#[async_trait]
impl Upkeep for Sqlite {
    async fn expire_runs(&self, before: Time, keyed: bool) -> Result<Option<Time>> {
        let delete = move |db: &Db| db.delete_runs_before(before, keyed, RUNS_STEP);
        while self.write_to_free(delete).await? == RUNS_STEP as usize {}
        self.read(move |db| db.first_run_end_from(before, keyed)).await
    }

    async fn idle_sessions(
        &self,
        before: Time,
        empty_of_source: Option<&'static str>,
    ) -> Result<IdleSessions> {
        let list = move |db: &Db| db.idle_sessions(before, empty_of_source);
        if empty_of_source.is_some() { self.read(list).await } else { self.scan(list).await }
    }

    async fn expire_sessions(&self, ids: Vec<SessionId>, before: Time) -> Result<Vec<SessionId>> {
        let mut deleted = Vec::new();
        for step in ids.chunks(SESSIONS_STEP).map(<[_]>::to_vec) {
            let delete = move |db: &Db| {
                let outcomes = step
                    .into_iter()
                    .map(|id| db.delete_idle_session(&id, before).map(|went| went.then_some(id)));
                outcomes.collect::<Result<Vec<_>>>()
            };
            deleted.extend(self.write_to_free(delete).await?.into_iter().flatten());
        }
        Ok(deleted)
    }

    async fn reclaim(&self) -> Result<()> {
        if self.read(|db| db.check_sound().and_then(|()| db.has_space_to_return())).await? {
            while self.write_to_free(|db| db.shrink(PAGES_STEP)).await? == PAGES_STEP as usize {}
            self.read(|db| {
                db.checkpoint(true);
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    async fn check(&self) -> Result<()> {
        self.write_with(false, CHECK_PATIENCE, |db| {
            db.check_room()?;
            // A change, since SQLite skips the disk for an update that changes nothing.
            db.note_alive()
        })
        .await
    }

    async fn disk_space(&self) -> Result<DiskSpace> {
        self.read(|db| db.disk_space()).await
    }

    /// Never open the live file to copy it: closing that descriptor drops SQLite's locks.
    async fn backup(&self, destination: PathBuf) -> Result<()> {
        let shared = self.shared.clone();
        let copy = move || shared.file.copy_to(&destination);
        if self.shared.file.wal { blocking(copy).await } else { self.read(move |_| copy()).await }
    }

    async fn close(&self) {
        if self.counts().in_phase(Phase::Parked) > 0 {
            let _ = self.write_with(false, Duration::ZERO, |db| db.note_alive()).await;
        }
        self.close_file().await;
    }
}
