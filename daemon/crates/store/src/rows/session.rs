//! A session's record.

use hermes_core::Time;
use serde_json::Value;

use crate::format::{decode, encode};
use crate::{Result, Session, SessionChange};

pub fn stored_config(config: &Value) -> Result<Option<String>> {
    (!config.is_null()).then(|| encode(config)).transpose()
}

/// Text that is no JSON stays text, and fails only the turns that need the model.
pub fn read_config(text: Option<String>) -> Value {
    text.map_or(Value::Null, |text| decode(&text, String::new).unwrap_or(Value::String(text)))
}

impl SessionChange {
    /// What a fork does to its parent.
    pub(crate) fn branched() -> Self {
        Self { end_reason: Some(Some("branched".to_owned())), ..Self::default() }
    }

    pub(crate) fn apply(self, session: &mut Session) {
        if let Some(title) = self.title {
            session.title = title;
        }
        if let Some(reason) = self.end_reason {
            (session.ended_at, session.end_reason) = (reason.is_some().then(Time::now), reason);
        }
        if let Some(model) = self.model {
            (session.model, session.model_config) = model;
        }
        session.pinned = self.pinned.unwrap_or(session.pinned);
        session.archived = self.archived.unwrap_or(session.archived);
        session.hidden = self.hidden.unwrap_or(session.hidden);
        session.unread = self.unread.unwrap_or(session.unread);
    }
}
