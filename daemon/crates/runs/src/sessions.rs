//! Creating, finding, changing and deleting sessions.

use std::time::Duration;

use hermes_agent::{DIRECTORIES_STATE, Platform};
use hermes_store::{Db, Session, SessionFilter, now};

use crate::placement::{Placement, unused_dated_id};
use crate::selection::Selector;
use crate::{Error, ModelRequest, Reason, Result, Runs, Selection, ids};

/// Sessions deleted in one transaction, so that pruning does not hold up runs.
const DELETE_STEP: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct NewSession {
    pub id: Option<String>,
    pub title: Option<String>,
    /// Added to the agent's prompt in each of its turns.
    pub system_prompt: Option<String>,
    /// By default the platform's name.
    pub source: Option<String>,
    pub model: ModelRequest,
}

/// Fields to change. An inner `None` clears one.
#[derive(Clone, Debug, Default)]
pub struct SessionPatch {
    pub title: Option<Option<String>>,
    pub end_reason: Option<Option<String>>,
    pub pinned: Option<bool>,
    pub archived: Option<bool>,
    pub hidden: Option<bool>,
    pub unread: Option<bool>,
}

impl Runs {
    pub async fn session(&self, id: &str) -> Result<Session> {
        let id = id.to_owned();
        self.store.read(move |db| require_session(db, &id)).await
    }

    /// The session with this id, else this title, else this start of an id.
    pub async fn find_session(&self, name: &str) -> Result<Session> {
        let name = name.to_owned();
        let find = move |db: &Db| {
            if let Some(session) = db.session(&name)?.or(db.session_titled(name.trim())?) {
                return Ok(session);
            }
            let matches =
                if name.is_empty() { Vec::new() } else { db.sessions_with_prefix(&name, 2)? };
            ids::only(matches, &name, "session")?.ok_or(Error::SessionNotFound(name))
        };
        self.store.read(find).await
    }

    pub async fn sessions(&self, filter: SessionFilter) -> Result<Vec<Session>> {
        Ok(self.store.scan(move |db| db.sessions(&filter)).await?)
    }

    /// Where on this machine the session's commands last ran, if it has a directory of its own.
    pub async fn session_cwd(&self, id: &str) -> Result<Option<String>> {
        let stored = self.store.session_state(id, DIRECTORIES_STATE).await?;
        Ok(stored.as_ref().and_then(|by_backend| by_backend["local"].as_str()).map(str::to_owned))
    }

    pub async fn create_session(&self, platform: Platform, new: NewSession) -> Result<Session> {
        let source = new.source.unwrap_or_else(|| platform.name().to_owned());
        ids::check_label("source", &source)?;
        let (snapshot, agent) = (self.profile.snapshot(), self.agent.clone());
        let create = move |db: &Db| {
            db.check_room()?;
            let mut session = Session::new(new_id(db, new.id, platform)?, source);
            set_title(db, &mut session, new.title.as_deref())?;
            session.system_prompt = new.system_prompt.filter(|prompt| !prompt.trim().is_empty());
            Selector { snapshot: &snapshot, models: agent.models() }
                .store_on(&mut session, new.model)?;
            db.insert_session(&session)?;
            Ok(session)
        };
        self.store.write(create).await
    }

    pub async fn update_session(&self, id: &str, patch: SessionPatch) -> Result<Session> {
        let change = move |db: &Db, session: &mut Session| {
            if let Some(title) = patch.title {
                set_title(db, session, title.as_deref())?;
            }
            if let Some(reason) = patch.end_reason {
                let reason = reason.filter(|reason| !reason.is_empty());
                reason.iter().try_for_each(|reason| ids::check_label("end_reason", reason))?;
                (session.ended_at, session.end_reason) = (reason.is_some().then(now), reason);
            }
            session.pinned = patch.pinned.unwrap_or(session.pinned);
            session.archived = patch.archived.unwrap_or(session.archived);
            session.hidden = patch.hidden.unwrap_or(session.hidden);
            session.unread = patch.unread.unwrap_or(session.unread);
            Ok(session.clone())
        };
        self.change_session(id, change).await
    }

    /// Holds the session's later turns to one model, with no fallback.
    pub async fn lock_model(&self, id: &str, request: ModelRequest) -> Result<Selection> {
        let (snapshot, agent) = (self.profile.snapshot(), self.agent.clone());
        let lock = move |_: &Db, session: &mut Session| {
            let selector = Selector { snapshot: &snapshot, models: agent.models() };
            Ok(selector.store_on(session, ModelRequest { lock: true, ..request })?.1)
        };
        self.change_session(id, lock).await
    }

    /// Copies a session. Without a title, the copy is numbered after its parent.
    pub async fn fork_session(
        &self,
        id: &str,
        new_id: Option<String>,
        title: Option<String>,
    ) -> Result<Session> {
        let fork = move |db: &Db, parent: &mut Session| {
            db.check_room()?;
            let mut fork =
                Placement::fork(parent, self::new_id(db, new_id, Platform::ApiServer)?, None);
            let title = title.map_or_else(|| numbered_title(db, parent), Ok)?;
            set_title(db, &mut fork.session, Some(&title))?;
            fork.save(db)?;
            (parent.ended_at, parent.end_reason) = (Some(now()), Some("branched".to_owned()));
            require_session(db, &fork.session.id)
        };
        self.change_session(id, fork).await
    }

    /// Deletes a session, its stored responses and its processes. One with a live run is refused.
    pub async fn delete_session(&self, id: &str) -> Result<Session> {
        let id = id.to_owned();
        let delete = move |db: &Db| {
            let session = require_session(db, &id)?;
            if db.has_unfinished_run(&id)? {
                return Err(Error::SessionBusy(id));
            }
            db.delete_session(&id)?;
            Ok(session)
        };
        let session = self.store.write(delete).await?;
        self.agent.end_session(&session.id).await;
        Ok(session)
    }

    /// Stops the session's live runs, and returns once they have settled.
    pub async fn stop_session(&self, id: &str) {
        let runs = self.registry.of_session(id);
        // Last first, so that none gets the turn from one that was stopped before it.
        runs.iter().rev().for_each(|live| drop(live.stop(Reason::Stopped)));
        for live in runs {
            live.log.ended().await;
        }
    }

    /// Deletes the sessions that have been idle this long, except pinned ones. Returns their ids.
    pub async fn prune_sessions(&self, idle: Duration, dry_run: bool) -> Result<Vec<String>> {
        let before = now() - idle.as_secs_f64();
        let ids = self.store.scan(move |db| db.sessions_idle_since(before)).await?;
        if dry_run {
            return Ok(ids);
        }
        let deleted = self.delete_if_idle(&ids, before).await?;
        self.shrink().await?;
        Ok(deleted)
    }

    /// Looks again at each, since it may have been used after it was listed.
    pub(crate) async fn delete_if_idle(&self, ids: &[String], before: f64) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for step in ids.chunks(DELETE_STEP).map(<[String]>::to_vec) {
            let delete = move |db: &Db| -> Result<Vec<String>> {
                let mut deleted = Vec::new();
                for id in step {
                    let is_idle =
                        db.session(&id)?.is_some_and(|it| it.last_active < before && !it.pinned);
                    if is_idle && !db.has_unfinished_run(&id)? && db.delete_session(&id)? {
                        deleted.push(id);
                    }
                }
                Ok(deleted)
            };
            for id in self.store.write(delete).await? {
                self.agent.end_session(&id).await;
                all.push(id);
            }
        }
        Ok(all)
    }

    async fn change_session<T: Send + 'static>(
        &self,
        id: &str,
        change: impl FnOnce(&Db, &mut Session) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let id = id.to_owned();
        let apply = move |db: &Db| {
            let mut session = require_session(db, &id)?;
            let result = change(db, &mut session)?;
            db.update_session(&session)?;
            Ok(result)
        };
        self.store.write(apply).await
    }
}

pub(crate) fn require_session(db: &Db, id: &str) -> Result<Session> {
    db.session(id)?.ok_or_else(|| Error::SessionNotFound(id.to_owned()))
}

fn new_id(db: &Db, chosen: Option<String>, platform: Platform) -> Result<String> {
    let id = match (chosen, platform) {
        (Some(id), _) => id,
        (None, Platform::Cli) => unused_dated_id(db)?,
        (None, Platform::ApiServer) => ids::api_session_id()?,
    };
    ids::check_session_id(&id)?;
    match db.session(&id)? {
        Some(_) => Err(Error::SessionExists(id)),
        None => Ok(id),
    }
}

fn set_title(db: &Db, session: &mut Session, title: Option<&str>) -> Result<()> {
    session.title = ids::clean_title(title.unwrap_or_default())?;
    let holder =
        session.title.as_deref().map(|title| db.session_titled(title)).transpose()?.flatten();
    match holder.filter(|holder| holder.id != session.id) {
        Some(holder) => Err(Error::coded(
            "title",
            "invalid_title",
            format!("is taken by session {:?}", holder.id),
        )),
        None => Ok(()),
    }
}

/// `Plans` and `Plans #2` both give the first free `Plans #N`.
fn numbered_title(db: &Db, parent: &Session) -> Result<String> {
    let title = parent.title.as_deref().unwrap_or("fork");
    let numbered = title.rsplit_once(" #").filter(|(_, number)| number.parse::<u32>().is_ok());
    let stem = numbered
        .map_or(title, |(stem, _)| stem)
        .chars()
        .take(ids::MAX_TITLE - 10)
        .collect::<String>();
    let mut number = 2_u64;
    loop {
        let title = format!("{} #{number}", stem.trim_end());
        if db.session_titled(&title)?.is_none() {
            return Ok(title);
        }
        number += 1;
    }
}
