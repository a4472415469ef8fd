//! Joins the pieces of streamed tool calls. Servers disagree on what `index` and `id` mean.

use std::mem::take;

use hermes_core::ToolCall;
use serde::de::IgnoredAny;
use serde_json::{Deserializer, Value};

use super::chunk::CallPiece;
use crate::wire::draft::{Draft, Fault, MAX_CALLS};

/// What is known about each of the draft's calls beyond the call itself.
#[derive(Default)]
pub(super) struct Calls(Vec<CallState>);

struct CallState {
    index: Option<u64>,
    /// Gemini's thought signature.
    extra: Option<Value>,
    nesting: Nesting,
}

/// Follows the braces of arguments as they arrive. Parsing them at every piece would be quadratic.
#[derive(Default)]
struct Nesting {
    depth: usize,
    has_closed: bool,
    in_string: bool,
    escaped: bool,
}

impl Nesting {
    fn read(&mut self, piece: &str) {
        for byte in piece.bytes() {
            match byte {
                _ if self.escaped => self.escaped = false,
                b'"' => self.in_string = !self.in_string,
                _ if self.in_string => self.escaped = byte == b'\\',
                b'{' => self.depth += 1,
                b'}' => (self.depth, self.has_closed) = (self.depth.saturating_sub(1), true),
                _ => {}
            }
        }
    }

    fn is_complete(&self) -> bool {
        self.has_closed && self.depth == 0
    }
}

impl Calls {
    pub fn add(&mut self, piece: CallPiece, draft: &mut Draft) -> Result<(), Fault> {
        let (index, id, name) = (piece.index, piece.id.as_str(), piece.function.name.as_str());
        let (arguments, extra) = (piece.function.arguments.0, piece.extra_content.map(Value::from));
        if id.is_empty() && name.is_empty() && arguments.is_empty() && extra.is_none() {
            return Ok(());
        }
        let position = match self.continued(index, id, name, &draft.calls) {
            Some(position) => position,
            None => {
                self.0.push(CallState { index, extra: None, nesting: Nesting::default() });
                draft.open_call(id, name)?
            }
        };
        let call = &mut draft.calls[position];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
        }
        draft.add_arguments(position, &arguments);
        self.0[position].nesting.read(&arguments);
        if let Some(extra) = extra {
            draft.note_progress(extra.to_string().len());
            self.0[position].extra = Some(extra);
        }
        Ok(())
    }

    /// The call that a piece belongs to, unless it opens one.
    fn continued(
        &self,
        index: Option<u64>,
        id: &str,
        name: &str,
        calls: &[ToolCall],
    ) -> Option<usize> {
        let mut at_index =
            (0..calls.len()).rev().filter(|&at| index.is_none() || self.0[at].index == index);
        let position = if id.is_empty() {
            // Some servers number the pieces and not the calls.
            let unfinished = |&last: &usize| name.is_empty() && !self.0[last].nesting.is_complete();
            at_index.next().or_else(|| calls.len().checked_sub(1).filter(unfinished))?
        } else {
            let awaits_id =
                |&at: &usize| calls[at].id.is_empty() && !self.0[at].nesting.is_complete();
            let named = at_index.clone().find(|&at| calls[at].id == id);
            named.or_else(|| at_index.next().filter(awaits_id))?
        };
        let call = &calls[position];
        let renamed = !name.is_empty() && !call.name.is_empty() && name != call.name;
        (!renamed).then_some(position)
    }

    /// Makes separate calls of arguments that hold several objects.
    pub fn finish(&mut self, draft: &mut Draft) -> Result<(), Fault> {
        for (call, state) in take(&mut draft.calls).into_iter().zip(take(&mut self.0)) {
            draft.opaque.items.extend(state.extra.map(|extra| (draft.calls.len(), extra)));
            for arguments in split_objects(call.arguments) {
                let position = draft.open_call(&call.id, &call.name)?;
                draft.calls[position].arguments = arguments;
            }
        }
        Ok(())
    }
}

fn split_objects(arguments: String) -> Vec<String> {
    // Counting builds nothing, and nearly always finds just one.
    let count = Deserializer::from_str(&arguments).into_iter::<IgnoredAny>().map_while(Result::ok);
    if !(2..=2 * MAX_CALLS).contains(&count.count()) {
        return vec![arguments];
    }
    let values = Deserializer::from_str(&arguments).into_iter::<Value>();
    let Ok(mut values) = values.collect::<Result<Vec<_>, _>>() else { return vec![arguments] };
    if !values.iter().all(Value::is_object) {
        return vec![arguments];
    }
    // Servers also send a `{}` placeholder first, or the whole object again at the end.
    values.retain(|value| value.as_object().is_some_and(|object| !object.is_empty()));
    values.dedup();
    if values.is_empty() {
        vec!["{}".into()]
    } else {
        values.iter().map(Value::to_string).collect()
    }
}
