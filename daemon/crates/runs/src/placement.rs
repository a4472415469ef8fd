//! Which session a run joins, and what becomes of the history that its client sent.

use hermes_agent::{Platform, restored, stored};
use hermes_model::Message;
use hermes_store::{Db, MessagePage, NewMessage, ResponseRecord, Session};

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
}

enum Origin {
    Existing,
    New,
    /// A copy of `parent` as it stood at message `up_to`.
    Fork {
        parent: String,
        up_to: Option<i64>,
    },
}

impl Placement {
    pub fn find(db: &Db, submission: &Submission, run_id: &str, history: &Digest) -> Result<Self> {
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
                let Digest(Some(digest)) = history else { return anonymous() };
                let matches =
                    db.idle_sessions_with_digest(digest, submission.session_key.as_deref())?;
                match <[Session; 1]>::try_from(matches) {
                    Ok([session]) => Ok(Self { matched_history: true, ..existing(session) }),
                    Err(_) => anonymous(),
                }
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
        Self::of(session, Origin::Fork { parent: parent.id.clone(), up_to })
    }

    pub fn save(&self, db: &Db) -> Result<()> {
        match &self.origin {
            Origin::Existing => db.update_session(&self.session)?,
            Origin::New => db.insert_session(&self.session)?,
            Origin::Fork { parent, up_to } => {
                db.insert_session(&self.session)?;
                db.copy_messages(parent, &self.session.id, *up_to)?;
                db.copy_session_state(parent, &self.session.id)?;
            }
        }
        Ok(())
    }

    fn of(session: Session, origin: Origin) -> Self {
        Self { session, origin, inherited_instructions: None, matched_history: false }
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
}

impl SentHistory {
    pub fn new(history: &History, digest: &Digest) -> Option<Self> {
        let messages: Vec<_> = history.messages().iter().map(stored).collect();
        let replaces = matches!(history, History::Replace(_));
        (!messages.is_empty()).then(|| Self { messages, digest: digest.clone(), replaces })
    }

    pub fn apply(self, db: &Db, session_id: &str) -> Result<()> {
        let session = require_session(db, session_id)?;
        if session.message_count > 0 && !self.replaces {
            return Ok(());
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
