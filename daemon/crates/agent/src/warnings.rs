//! Warnings that are added to a tool's result: a call keeps failing, or the run is near its limit.

use std::hash::{DefaultHasher, Hash, Hasher};

use hermes_config::{Snapshot, keys};
use hermes_core::{Message, RunState, ToolCall};
use serde_json::{Map, Value};

use crate::dispatch::Answered;
use crate::turn::TurnError;

/// How many different failures are counted. The state is stored with every step.
const MOST_FAILURES: usize = 256;

/// Counts calls that failed with the same arguments and the same result. Adds a warning to a
/// repeated failure's result, and fails once that has been ignored too often.
pub(crate) fn watch_repeats(
    state: &mut RunState,
    call: &ToolCall,
    answered: &mut Answered,
    changes_things: bool,
    snapshot: &Snapshot,
) -> Result<(), TurnError> {
    if !answered.is_error {
        // Something may have changed, so running the tests again is not a repeat.
        if changes_things {
            state.failures.clear();
        }
        return Ok(());
    }
    let Some(fields) = fields(&answered.result) else { return Ok(()) };
    // How long a failure took does not make it another one.
    let outcome: Vec<_> = fields.iter().filter(|(name, _)| *name != "duration_seconds").collect();
    let mut hasher = DefaultHasher::new();
    (&call.name, &call.arguments, outcome).hash(&mut hasher);
    if state.failures.len() >= MOST_FAILURES {
        state.failures.retain(|_, times| *times > 1);
    }
    let times = state.failures.entry(hasher.finish()).or_default();
    *times += 1;
    if *times >= snapshot.get(&keys::agent::WARN_AFTER_FAILURES) {
        let warning = format!(
            "This exact call has now failed {times} times in the same way. Change your approach, or tell the user what blocks you."
        );
        add(&mut answered.result, "loop_warning", warning);
    }
    if snapshot.get(&keys::agent::HARD_STOP_ENABLED)
        && *times >= snapshot.get(&keys::agent::STOP_AFTER_FAILURES)
    {
        return Err(TurnError::Looping { tool: call.name.clone(), times: *times });
    }
    Ok(())
}

/// Warns during the last tenth of the run's model calls, and at least during the last two.
pub(crate) fn warn_of_limit(result: &mut Message, used: u64, limit: u64) {
    let warning = match limit.saturating_sub(used) {
        left if left == 0 || left > (limit / 10).clamp(2, 10) => return,
        1 => "Your next reply is the last of this run. Call no tool: give your answer, and say what is unfinished.".to_owned(),
        left => format!(
            "You have {left} replies left in this run, and the last must be your answer. Finish what matters most."
        ),
    };
    add(result, "turn_limit_warning", warning);
}

fn fields(result: &Message) -> Option<Map<String, Value>> {
    let Message::Tool { content, .. } = result else { return None };
    serde_json::from_str(content).ok()
}

fn add(result: &mut Message, name: &str, warning: String) {
    if let (Some(mut fields), Message::Tool { content, .. }) = (fields(result), result) {
        fields.insert(name.to_owned(), warning.into());
        *content = Value::Object(fields).to_string();
    }
}
