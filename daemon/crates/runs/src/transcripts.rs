//! Reading a session's messages.

use hermes_model::Message;
use hermes_store::{Db, MessagePage, StoredMessage};

use crate::sessions::require_session;
use crate::{Result, Run, Runs};

#[derive(Clone, Debug, PartialEq)]
pub struct SessionMessage {
    pub id: i64,
    pub timestamp: f64,
    pub message: Message,
    /// The model no longer sees it.
    pub compacted: bool,
    /// It stands in for compacted messages.
    pub is_summary: bool,
}

impl From<StoredMessage> for SessionMessage {
    fn from(stored: StoredMessage) -> Self {
        let StoredMessage { id, timestamp, compacted, is_summary, .. } = stored;
        Self { id, timestamp, compacted, is_summary, message: hermes_agent::restored(stored) }
    }
}

impl Runs {
    /// A page of the transcript, oldest first.
    pub async fn messages(
        &self,
        session_id: &str,
        page: MessagePage,
    ) -> Result<Vec<SessionMessage>> {
        let id = session_id.to_owned();
        let read = move |db: &Db| {
            require_session(db, &id)?;
            Ok(db.messages(&id, page)?.into_iter().map(Into::into).collect())
        };
        self.store.scan(read).await
    }

    /// What the run added to its session, its prompt included.
    pub async fn messages_of_run(&self, run: &Run) -> Result<Vec<SessionMessage>> {
        let (session_id, run_id) = (run.session_id.clone(), run.id.clone());
        let messages = self.store.read(move |db| db.messages_of_run(&session_id, &run_id)).await?;
        Ok(messages.into_iter().map(Into::into).collect())
    }
}
