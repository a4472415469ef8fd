//! Notices a model that repeats one failing call.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use hermes_config::{Snapshot, keys};
use hermes_model::Message;
use serde_json::Value;

use crate::TurnError;
use crate::dispatch::Answered;

/// Counts calls that failed with the same arguments and the same result.
#[derive(Default)]
pub(crate) struct Repeats {
    hasher: RandomState,
    failures: HashMap<u64, u64>,
}

impl Repeats {
    /// Adds a warning to a repeated failure's result, and fails once it has been ignored too often.
    pub fn observe(
        &mut self,
        answered: &mut Answered<'_>,
        snapshot: &Snapshot,
    ) -> Result<(), TurnError> {
        let Answered { call, result: Message::Tool { content, .. }, is_error, read_only } =
            answered
        else {
            return Ok(());
        };
        if !*is_error {
            // Something may have changed, so running the tests again is not a repeat.
            if !*read_only {
                self.failures.clear();
            }
            return Ok(());
        }
        let Ok(Value::Object(mut fields)) = serde_json::from_str(content) else { return Ok(()) };
        // How long a failure took does not make it another one.
        let outcome: Vec<_> =
            fields.iter().filter(|(name, _)| *name != "duration_seconds").collect();
        let failure = self.hasher.hash_one((&call.name, &call.arguments, outcome));
        let times = self.failures.entry(failure).or_default();
        *times += 1;
        if *times >= snapshot.get(&keys::agent::WARN_AFTER_FAILURES) {
            let warning = format!(
                "This exact call has now failed {times} times in the same way. Change your approach, or tell the user what blocks you."
            );
            fields.insert("loop_warning".to_owned(), warning.into());
            *content = Value::Object(fields).to_string();
        }
        if snapshot.get(&keys::agent::HARD_STOP_ENABLED)
            && *times >= snapshot.get(&keys::agent::STOP_AFTER_FAILURES)
        {
            return Err(TurnError::Looping { tool: call.name.clone(), times: *times });
        }
        Ok(())
    }
}
