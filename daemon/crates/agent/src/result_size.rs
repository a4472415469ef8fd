//! Keeps tool results small enough for the model to be shown them.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use hermes_config::{Snapshot, keys};
use hermes_tools::text::head_and_tail;
use serde_json::{Value, json};

use crate::compaction::tokens_as_bytes;

/// Above every built-in tool's default limit; it is there for tools that have none.
const MAX_RESULT_BYTES: usize = 256 * 1024;
/// What a result gets when its siblings have taken all the room.
const MIN_RESULT_BYTES: usize = 4096;
const MIN_STRING_BYTES: usize = 200;

/// The bytes that are left for the results of one reply's calls.
pub(crate) struct ResultBudget {
    left: AtomicUsize,
    for_one: usize,
}

impl ResultBudget {
    /// Half of a context window of `window` tokens, less the bytes that are `spent`.
    pub fn new(window: u64, spent: usize, snapshot: &Snapshot) -> Self {
        // Twice, because JSON's escapes make a command's output longer.
        let output = snapshot.get(&keys::terminal::OUTPUT_MAX_BYTES).saturating_mul(2);
        let left = tokens_as_bytes(window / 2).saturating_sub(spent);
        Self { left: left.into(), for_one: output.max(MAX_RESULT_BYTES) }
    }

    /// `value` as JSON text that fits, and takes its share.
    pub fn fit(&self, value: &Value) -> String {
        let left = self.left.load(Relaxed);
        let json = bounded(value, left.clamp(MIN_RESULT_BYTES, self.for_one));
        self.left.store(left.saturating_sub(json.len()), Relaxed);
        json
    }
}

/// The shape is kept where cutting the longest strings is enough.
fn bounded(value: &Value, max_bytes: usize) -> String {
    let whole = value.to_string();
    if whole.len() <= max_bytes {
        return whole;
    }
    let limits = std::iter::successors(Some(max_bytes / 10 * 9), |limit| Some(limit / 3 * 2));
    let limits = limits.take_while(|limit| *limit >= MIN_STRING_BYTES);
    let mut shorter = limits.map(|limit| shortened(value, limit).to_string());
    shorter.find(|json| json.len() <= max_bytes).unwrap_or_else(|| {
        json!({"truncated": true, "result": head_and_tail(&whole, max_bytes / 3)}).to_string()
    })
}

fn shortened(value: &Value, max_string: usize) -> Value {
    match value {
        Value::String(text) => head_and_tail(text, max_string).into(),
        Value::Array(items) => items.iter().map(|item| shortened(item, max_string)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (name, shortened(field, max_string))).collect()
        }
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_result_stays_json_within_the_limit_and_says_what_it_lacks() {
        let fit = |value| bounded(&value, MAX_RESULT_BYTES);
        let long = fit(json!({"ok": true, "text": "é\n".repeat(MAX_RESULT_BYTES)}));
        assert!(long.len() <= MAX_RESULT_BYTES);
        let long: Value = serde_json::from_str(&long).unwrap();
        let kept = long["text"].as_str().unwrap();
        let note = kept.lines().find(|line| line.starts_with('[')).unwrap();
        let left_out = 3 * MAX_RESULT_BYTES - (kept.len() - note.len() - 2);
        assert_eq!((&long["ok"], note), (&json!(true), &*format!("[{left_out} bytes left out]")));

        let wide = fit(json!({"rows": vec![7; MAX_RESULT_BYTES]}));
        assert!(wide.len() <= MAX_RESULT_BYTES);
        assert_eq!(serde_json::from_str::<Value>(&wide).unwrap()["truncated"], true);
    }
}
