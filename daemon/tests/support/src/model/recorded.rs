//! A request that the scripted model received, read alike in every protocol.

use std::sync::Arc;

use axum::http::HeaderMap;
use serde_json::Value;

use super::history::{Entry, list};

#[derive(Clone, Debug)]
pub struct Recorded {
    /// With the query, if there was one.
    pub path: String,
    pub body: Arc<Value>,
    /// The body's size in bytes.
    pub size: usize,
    pub(super) headers: HeaderMap,
    pub(super) entries: Arc<[Entry]>,
}

impl Recorded {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn model(&self) -> &str {
        self.body["model"].as_str().unwrap_or_default()
    }

    /// Whether `text` is anywhere in the body.
    pub fn contains(&self, text: &str) -> bool {
        let quoted = Value::from(text).to_string();
        self.body.to_string().contains(&quoted[1..quoted.len() - 1])
    }

    pub fn tool_names(&self) -> Vec<String> {
        let names = list(&self.body["tools"]).iter();
        let names =
            names.filter_map(|tool| tool["function"]["name"].as_str().or(tool["name"].as_str()));
        names.map(str::to_owned).collect()
    }

    /// All system text.
    pub fn system(&self) -> String {
        self.texts("system").join("\n")
    }

    /// The text of each message of `role`: `system`, `user`, `assistant` or `tool`.
    pub fn texts(&self, role: &str) -> Vec<String> {
        let turns = self.turns().into_iter();
        turns.filter(|(each, _)| each == role).map(|(_, text)| text).collect()
    }

    /// Each message as its role and text.
    pub fn turns(&self) -> Vec<(String, String)> {
        let turns = self.entries.iter().filter_map(|entry| match entry {
            Entry::Said { role, text } => Some((role.clone(), text.clone())),
            Entry::Result { text, .. } => Some(("tool".to_owned(), text.clone())),
            Entry::Call { .. } => None,
        });
        turns.collect()
    }

    /// Empty if there is none.
    pub fn last_user_text(&self) -> String {
        self.texts("user").pop().unwrap_or_default()
    }

    pub fn tool_results(&self) -> Vec<String> {
        self.texts("tool")
    }

    pub fn last_tool_result(&self) -> Option<String> {
        self.tool_results().pop()
    }

    /// Whether the model is being asked to go on after its calls, and not to answer the user.
    pub fn ends_with_tool_result(&self) -> bool {
        matches!(self.entries.last(), Some(Entry::Result { .. }))
    }
}
