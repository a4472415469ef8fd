//! A session's messages as the model sees them, kept in step with the store.

use std::ops::Range;

use hermes_model::Message;
use hermes_store::{NewMessage, Store, StoreError, StoredMessage};

/// A message in the form that the store keeps.
pub fn stored(message: &Message) -> NewMessage {
    NewMessage {
        role: message.role().to_owned(),
        text: message.text(),
        body: serde_json::to_value(message).unwrap_or_default(),
    }
}

/// The reverse of [`stored`]. A body that cannot be read still gives its text.
pub fn restored(message: StoredMessage) -> Message {
    serde_json::from_value(message.body).unwrap_or_else(|_| match message.role.as_str() {
        "assistant" => Message::assistant(message.text),
        _ => Message::user(message.text),
    })
}

pub(crate) struct Transcript {
    store: Store,
    session_id: String,
    run_id: String,
    ids: Vec<i64>,
    messages: Vec<Message>,
}

impl Transcript {
    pub async fn load(store: &Store, session_id: &str, run_id: &str) -> Result<Self, StoreError> {
        let history = store.history(session_id).await?;
        Ok(Self {
            store: store.clone(),
            session_id: session_id.to_owned(),
            run_id: run_id.to_owned(),
            ids: history.iter().map(|message| message.id).collect(),
            messages: history.into_iter().map(restored).collect(),
        })
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub async fn append(&mut self, messages: Vec<Message>) -> Result<(), StoreError> {
        let rows = messages.iter().map(stored).collect();
        self.ids.extend(self.store.append_messages(&self.session_id, &self.run_id, rows).await?);
        self.messages.extend(messages);
        Ok(())
    }

    /// Puts `summary` in the place of a stretch of messages, which must not be empty.
    pub async fn replace(
        &mut self,
        stretch: Range<usize>,
        summary: Message,
    ) -> Result<(), StoreError> {
        let hidden = self.ids[stretch.start]..=self.ids[stretch.end - 1];
        let id = self.store.compact(&self.session_id, hidden, stored(&summary)).await?;
        self.ids.splice(stretch.clone(), [id]);
        self.messages.splice(stretch, [summary]);
        Ok(())
    }
}
