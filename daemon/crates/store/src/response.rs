//! Points in a session that a later request can continue from.

use hermes_core::{MessageId, RunId, SessionId};
use serde_json::Value;

/// A point that the client knows by its id, or by its conversation's name.
#[derive(Debug, Clone, PartialEq)]
pub struct Response {
    pub id: String,
    pub run_id: RunId,
    pub session_id: SessionId,
    /// The conversation whose latest response this is.
    pub conversation: Option<String>,
    /// Where the transcript stood when the run ended; `None` until then.
    pub last_message: Option<MessageId>,
    pub instructions: Option<String>,
    /// What the API needs, besides the run's events, to show the response again.
    pub envelope: Value,
}

#[derive(Debug, Clone)]
pub enum ResponseName {
    Id(String),
    Conversation(String),
}

/// The end of a turn, which the client knows only by the conversation up to it.
#[derive(Debug, Clone, PartialEq)]
pub struct Bookmark {
    pub session_id: SessionId,
    pub run_id: RunId,
    /// Where the transcript stood when the run ended.
    pub last_message: MessageId,
    /// Whatever else is known of the turn, which no query looks into.
    pub detail: Value,
}

#[derive(Debug, Clone)]
pub struct NewBookmark {
    pub digest: Vec<u8>,
    pub detail: Value,
}
