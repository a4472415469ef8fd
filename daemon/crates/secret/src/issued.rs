//! Secrets that hermesd obtains while it runs, such as tokens that expire.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Secret;
use crate::known::Values;

/// A token that was replaced may stay valid for a while, so the latest few are kept.
const KEPT_PER_SOURCE: usize = 16;

/// Clones share the values, so a masker that was made earlier finds later ones too.
#[derive(Clone, Default)]
pub struct Issued(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    by_source: BTreeMap<String, VecDeque<Secret>>,
    values: Arc<Values>,
}

impl Issued {
    /// `source` names what supplied the value, such as a command or a file.
    pub fn add(&self, source: &str, value: &str) {
        let mut state = self.0.lock();
        let kept = state.by_source.entry(source.to_owned()).or_default();
        let known = kept.iter().position(|known| known.matches(value));
        // One that is still in use moves to the front, so that newer ones never push it out.
        let known = known.and_then(|position| kept.remove(position));
        kept.push_front(Secret::new(value));
        kept.truncate(KEPT_PER_SOURCE);
        if known.is_none() {
            let all = state.by_source.values().flatten().map(Secret::expose);
            let values = Arc::new(Values::default()).with(all);
            state.values = values;
        }
    }

    pub(crate) fn values(&self) -> Arc<Values> {
        self.0.lock().values.clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{MASK, Masker};

    #[test]
    fn an_earlier_masker_finds_later_values_and_one_in_use_is_never_forgotten() {
        let issued = Issued::default();
        let masker = Masker::new(["fixed-value-1"]).following(&issued).with(["fixed-value-2"]);
        for number in 0..40 {
            issued.add("login", "long-lived-token");
            issued.add("login", &format!("token-{number:02}-made-up"));
        }
        let masked = masker.mask("fixed-value-1 long-lived-token token-39-made-up");
        assert_eq!(masked, [MASK; 3].join(" "));
        assert!(masker.knows("token-30-made-up") && !masker.knows("token-00-made-up"));
    }
}
