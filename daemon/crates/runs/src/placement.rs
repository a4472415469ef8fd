//! Which session a run joins, and what becomes of the history that its client sent.

use hermes_agent::{DIRECTORIES_STATE, Platform, restored, stored};
use hermes_model::Message;
use hermes_store::{Db, MessagePage, NewMessage, ResponseRecord, Session};
use serde_json::Value;

use crate::bookmarks::{Bookmark, ClientView};
use crate::digest::Digest;
use crate::sessions::require_session;
use crate::{Error, History, Result, SessionChoice, Submission, Work, ids};

/// A run's session, changed in memory but not yet saved.
pub(crate) struct Placement {
    pub session: Session,
    origin: Origin,
    /// The instructions of the response that it continues.
    pub inherited_instructions: Option<String>,
    /// The client's history is known to be this session's conversation.
    pub matched_history: bool,
    /// The conversation that the history belongs to, if a bookmark says so.
    pub family: Option<String>,
}

enum Origin {
    Existing,
    New,
    /// A copy of `parent` as it stood at message `up_to`.
    Fork {
        parent: String,
        up_to: Option<i64>,
        /// Its directories at that point, where they are known.
        directories: Option<Value>,
        /// What the client says came after that point.
        then: Vec<NewMessage>,
    },
}

impl Placement {
    pub fn find(
        db: &Db,
        submission: &Submission,
        run_id: &str,
        history: Option<&SentHistory>,
        view: Option<&ClientView>,
    ) -> Result<Self> {
        let new = |id: String| {
            let mut session = Session::new(id, submission.source());
            session.hidden = matches!(submission.work, Work::Command { .. });
            Self::of(session, Origin::New)
        };
        let anonymous = || -> Result<Self> {
            Ok(new(match (submission.platform, &submission.session) {
                (Platform::Cli, _) => unused_dated_id(db)?,
                (Platform::ApiServer, SessionChoice::New) => run_id.to_owned(),
                (Platform::ApiServer, _) => ids::chat_session_id()?,
            }))
        };
        let existing = |session| Self::of(session, Origin::Existing);
        match &submission.session {
            SessionChoice::New => anonymous(),
            SessionChoice::Named(id) => {
                Ok(db.session(id)?.map_or_else(|| new(id.clone()), existing))
            }
            SessionChoice::Existing(id) => require_session(db, id).map(existing),
            SessionChoice::ByHistory => {
                let Some((history, view)) = history.zip(view) else { return anonymous() };
                Self::by_history(db, history, view, submission.session_key.as_deref())?
                    .map_or_else(anonymous, Ok)
            }
            SessionChoice::AfterResponse { id, required } => match db.response(id)? {
                Some(response) => Self::after(db, response),
                None if *required => Err(Error::ResponseNotFound(id.clone())),
                None => anonymous(),
            },
            SessionChoice::Conversation(name) => db
                .latest_response(name)?
                .map_or_else(anonymous, |response| Self::after(db, response)),
        }
    }

    /// A new session that starts as a copy of `parent`.
    pub fn fork(parent: &Session, id: String, up_to: Option<i64>) -> Self {
        let session = Session {
            key: parent.key.clone(),
            preview: parent.preview.clone(),
            system_prompt: parent.system_prompt.clone(),
            model: parent.model.clone(),
            model_config: parent.model_config.clone(),
            workspace: parent.workspace.clone(),
            parent_id: Some(parent.id.clone()),
            answered_digest: Digest::unmatchable(&id).0,
            ..Session::new(id, &parent.source)
        };
        Self::of(
            session,
            Origin::Fork { parent: parent.id.clone(), up_to, directories: None, then: Vec::new() },
        )
    }

    pub fn save(&self, db: &Db) -> Result<()> {
        match &self.origin {
            Origin::Existing => db.update_session(&self.session)?,
            Origin::New => db.insert_session(&self.session)?,
            Origin::Fork { parent, up_to, directories, then } => {
                db.insert_session(&self.session)?;
                db.copy_messages(parent, &self.session.id, *up_to)?;
                db.copy_session_state(parent, &self.session.id)?;
                if let Some(directories) = directories {
                    db.set_session_state(&self.session.id, DIRECTORIES_STATE, directories)?;
                }
                db.append_messages(&self.session.id, "", then)?;
            }
        }
        Ok(())
    }

    fn of(session: Session, origin: Origin) -> Self {
        Self { session, origin, inherited_instructions: None, matched_history: false, family: None }
    }

    /// The place that a client's history leads to, unless it could be more than one conversation's.
    fn by_history(
        db: &Db,
        history: &SentHistory,
        view: &ClientView,
        key: Option<&str>,
    ) -> Result<Option<Self>> {
        let Digest(Some(digest)) = &history.digest else { return Ok(None) };
        let whole = db.idle_sessions_with_digest(digest, key)?;
        let is_in =
            |bookmark: &Bookmark, session: &Session| bookmark.record.session_id == session.id;
        if let [session] = whole.as_slice() {
            let bookmarks = view.at_end(db)?;
            let own = bookmarks.iter().find(|it| is_in(it, session));
            let family = own.map(|it| it.detail.family.clone());
            // Another conversation, with an attachment, would be resent in the very same words.
            let is_twin =
                |it: &Bookmark| it.rewritten && Some(&it.detail.family) != family.as_ref();
            if bookmarks.iter().any(is_twin) {
                return Ok(None);
            }
            let existing = Self::of(session.clone(), Origin::Existing);
            return Ok(Some(Self { matched_history: true, family, ..existing }));
        }
        let bookmarks = view.latest(db)?;
        if !whole.iter().all(|session| bookmarks.iter().any(|it| is_in(it, session))) {
            return Ok(None);
        }
        bookmarks.into_iter().next().map(|newest| Self::at(db, newest, history)).transpose()
    }

    /// The bookmark's session if that still ends there, and otherwise a fork.
    fn at(db: &Db, bookmark: Bookmark, history: &SentHistory) -> Result<Self> {
        let Bookmark { record, detail, covers, .. } = bookmark;
        let session = require_session(db, &record.session_id)?;
        let then = history.messages[covers..].to_vec();
        let placement = if then.is_empty() && session.last_run_id == Some(record.run_id) {
            Self::of(session, Origin::Existing)
        } else {
            let origin = Origin::Fork {
                parent: record.session_id,
                up_to: Some(record.last_message),
                directories: Some(
                    detail.directories.unwrap_or_else(|| Value::Object(<_>::default())),
                ),
                then,
            };
            Self { origin, ..Self::fork(&session, ids::chat_session_id()?, None) }
        };
        Ok(Self { matched_history: true, family: Some(detail.family), ..placement })
    }

    fn after(db: &Db, response: ResponseRecord) -> Result<Self> {
        db.touch_response(&response.id)?;
        let session = require_session(db, &response.session_id)?;
        let is_latest = session.last_run_id.as_ref() == Some(&response.run_id);
        // A response that is still being written has no end to fork from, so the run queues.
        let placement = if is_latest || response.last_message.is_none() {
            Self::of(session, Origin::Existing)
        } else {
            Self::fork(&session, ids::chat_session_id()?, response.last_message)
        };
        Ok(Self { inherited_instructions: response.instructions, ..placement })
    }
}

/// Such an id has only 24 random bits within its second.
pub(crate) fn unused_dated_id(db: &Db) -> Result<String> {
    loop {
        let id = ids::dated_session_id()?;
        if db.session(&id)?.is_none() {
            return Ok(id);
        }
    }
}

/// A client's history, ready to be stored when its run gets the turn.
pub(crate) struct SentHistory {
    messages: Vec<NewMessage>,
    digest: Digest,
    replaces: bool,
    /// The model is to go on from the last message, so it must see that one in any case.
    goes_on: bool,
}

impl SentHistory {
    pub fn new(history: &History, digest: &Digest, goes_on: bool) -> Option<Self> {
        let messages: Vec<_> = history.messages().iter().map(stored).collect();
        let replaces = matches!(history, History::Replace(_));
        (!messages.is_empty()).then(|| Self { messages, digest: digest.clone(), replaces, goes_on })
    }

    pub fn apply(self, db: &Db, session_id: &str) -> Result<()> {
        let session = require_session(db, session_id)?;
        // A lone answer is not a version of the conversation, but its next message.
        let only_answers = self.goes_on && self.messages.iter().all(|it| it.role != "user");
        if session.message_count > 0 && (!self.replaces || only_answers) {
            return self.append_last_exchange(db, session_id);
        }
        if session.message_count == 0 || !self.tells_the_same(db, &session)? {
            db.hide_messages(session_id)?;
            db.append_messages(session_id, "", &self.messages)?;
        }
        let session = require_session(db, session_id)?;
        Ok(db.update_session(&Session {
            answered_digest: self.digest.0,
            streamed_digest: None,
            ..session
        })?)
    }

    /// Adds the answer to go on from, with its prompt, unless the transcript ends with it already.
    fn append_last_exchange(&self, db: &Db, session_id: &str) -> Result<()> {
        let Some(answer) = self.messages.last().filter(|_| self.goes_on) else { return Ok(()) };
        let newest = MessagePage { limit: Some(1), from_end: true, ..MessagePage::default() };
        let sent = answer.text.trim();
        // A client may hold less of an answer, after a stop, or more, with the remarks before it.
        let is_stored = db.messages(session_id, newest)?.iter().any(|last| {
            let own = last.text.trim();
            last.role == "assistant"
                && (own.starts_with(sent) || (!own.is_empty() && sent.ends_with(own)))
        });
        if !is_stored {
            let mut exchanges = self.messages.chunk_by(|a, b| a.role == "user" || b.role != "user");
            db.append_messages(session_id, "", exchanges.next_back().unwrap_or_default())?;
        }
        Ok(())
    }

    /// Whether it is the conversation as it was answered, streamed or listed.
    fn tells_the_same(&self, db: &Db, session: &Session) -> Result<bool> {
        let sent = &self.digest.0;
        if sent.is_some() && (*sent == session.answered_digest || *sent == session.streamed_digest)
        {
            return Ok(true);
        }
        let transcript = db.messages(&session.id, MessagePage::default())?;
        let transcript: Vec<Message> = transcript.into_iter().map(restored).collect();
        Ok(Digest::of(&transcript) == self.digest)
    }
}
