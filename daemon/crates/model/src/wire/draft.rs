//! A reply while it is being read, in no protocol's terms.

use std::borrow::Cow;
use std::collections::HashSet;
use std::mem::take;

use hermes_core::{Cost, Message, Opaque, ToolCall, Usage};
use serde_json::Value;

use super::surrogates;
use crate::call::{Delta, Finish};

pub(super) const MAX_CALLS: usize = 256;
/// Text counts twice towards a draft's progress: as it arrives, and as it is sorted.
const MAX_PROGRESS: usize = 32 << 20;

/// Why a reply cannot be used.
#[derive(Debug, PartialEq)]
pub(crate) enum Fault {
    /// The provider sent this error in place of the rest.
    Reported(Value),
    /// It is not what the protocol describes. The text completes "the reply …".
    Broken(&'static str),
    /// The model wrote a tool call that the provider could not read. This is its finish reason.
    BadCall(String),
}

#[derive(Debug, Default, PartialEq)]
pub(crate) struct Draft {
    pub(super) text: String,
    pub(super) reasoning: String,
    pub(super) calls: Vec<ToolCall>,
    pub(super) opaque: Opaque,
    pub usage: Usage,
    /// As the provider reported it.
    pub cost: Option<Cost>,
    /// Set once the provider has said why it stopped.
    pub finish: Option<Finish>,
    /// The model declined the request, whatever its finish reason says.
    pub(super) refused: bool,
    /// Whether `text` holds more than blanks.
    has_words: bool,
    /// Set once the provider has said that nothing follows.
    pub ended: bool,
    /// The reply closed a think tag that it had not opened.
    pub bare_close: bool,
    /// Grows with the model's output and not with keep-alives.
    pub progress: usize,
    /// What has not been shown yet.
    pub deltas: Vec<Delta>,
}

impl Draft {
    pub(super) fn note_progress(&mut self, amount: usize) {
        self.progress += amount;
    }

    pub(super) fn check_size(&self) -> Result<(), Fault> {
        if self.progress > MAX_PROGRESS { Err(Fault::Broken("is too large")) } else { Ok(()) }
    }

    pub(super) fn add_text(&mut self, text: &str) {
        if !text.is_empty() {
            self.note_progress(text.len());
            self.text.push_str(text);
            self.has_words = self.has_words || !text.trim().is_empty();
            self.deltas.push(Delta::Text(text.to_owned()));
        }
    }

    pub(super) fn add_reasoning(&mut self, text: &str) {
        if !text.is_empty() {
            self.note_progress(text.len());
            self.reasoning.push_str(text);
            self.deltas.push(Delta::Reasoning(text.to_owned()));
        }
    }

    pub(super) fn take_text_for_reasoning(&mut self) {
        self.reasoning.push_str(&take(&mut self.text));
        (self.bare_close, self.has_words) = (true, false);
    }

    /// Returns the call's position.
    pub(super) fn open_call(&mut self, id: &str, name: &str) -> Result<usize, Fault> {
        if self.calls.len() >= MAX_CALLS {
            return Err(Fault::Broken("has too many tool calls"));
        }
        self.note_progress(1 + id.len() + name.len());
        self.check_size()?;
        self.calls.push(ToolCall { id: id.into(), name: name.into(), arguments: String::new() });
        Ok(self.calls.len() - 1)
    }

    pub(super) fn add_arguments(&mut self, position: usize, text: &str) {
        self.note_progress(text.len());
        self.calls[position].arguments.push_str(text);
    }

    /// Keeps `item` for the next request, at its place among the text and calls.
    pub(super) fn keep(&mut self, item: Value) {
        let position = usize::from(self.has_words) + self.calls.len();
        self.note_progress(item.to_string().len());
        self.opaque.items.push((position, item));
    }

    /// Call once the whole reply has been read.
    pub(super) fn close(&mut self) {
        // A refusal can cut a call short, or be about that very call. None of them may run.
        if self.refused || self.finish == Some(Finish::Filtered) {
            self.calls.clear();
        }
        for call in &mut self.calls {
            if let Cow::Owned(arguments) = surrogates::replace_lone(&call.arguments) {
                call.arguments = arguments;
            }
        }
    }

    /// Records that this reply was made without the history's signatures.
    pub fn mark_earlier_opaque_dropped(&mut self) {
        self.opaque.drops_earlier = true;
    }

    pub fn is_empty(&self) -> bool {
        !self.has_words && self.calls.is_empty()
    }

    pub fn into_message(mut self, origin: String, history: &[Message]) -> (Message, Finish) {
        let finish = match self.finish {
            Some(early @ (Finish::Length | Finish::Filtered)) => {
                // Cut off before its first argument, a call would pass for one that has none.
                if let Some(call) = self.calls.last_mut().filter(|call| call.arguments.is_empty()) {
                    call.arguments.push('{');
                }
                early
            }
            _ if self.calls.is_empty() => Finish::Stop,
            _ => Finish::ToolCalls,
        };
        make_ids_unique(&mut self.calls, history);
        let opaque = (!self.opaque.is_empty()).then_some(Opaque { origin, ..self.opaque });
        let Self { text, reasoning, calls: tool_calls, .. } = self;
        (Message::Assistant { text, reasoning, tool_calls, opaque }, finish)
    }
}

fn make_ids_unique(calls: &mut [ToolCall], history: &[Message]) {
    if calls.is_empty() {
        return;
    }
    let earlier = history.iter().flat_map(Message::tool_calls);
    let mut taken: HashSet<String> = earlier.map(|call| call.id.clone()).collect();
    for call in calls {
        while call.id.is_empty() || !taken.insert(call.id.clone()) {
            // Nine letters and digits is the one form that every provider accepts.
            call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
        }
    }
}
