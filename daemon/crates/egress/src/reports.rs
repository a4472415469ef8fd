//! Tells the run what its connections met, and keeps notes for the model.

use std::collections::HashSet;
use std::sync::Arc;

use hermes_core::{NetworkEvent, NetworkOutcome, RunId};
use parking_lot::Mutex;

use crate::Destination;

/// For each run, and for each of the three outcomes, so that a flood of one hides no other.
const MAX_EVENTS: usize = 1000;
const MAX_NOTES: usize = 10;

pub trait Observer: Send + Sync {
    /// Called once for each distinct event of a run, even after the run has ended. It must not
    /// block. The host is not masked.
    fn record(&self, event: NetworkEvent);
}

#[derive(Default)]
pub(crate) struct Reports(Mutex<State>);

#[derive(Default)]
struct State {
    run: Option<(RunId, Arc<dyn Observer>)>,
    seen: [HashSet<NetworkEvent>; 3],
    notes: Vec<String>,
}

impl Reports {
    /// Returns whether it is another run than the last.
    pub fn begin_run(&self, run_id: &RunId, observer: Arc<dyn Observer>) -> bool {
        let mut state = self.0.lock();
        let last = state.run.replace((run_id.clone(), observer));
        let is_new = last.is_none_or(|(last, _)| last != *run_id);
        if is_new {
            (state.seen, state.notes) = Default::default();
        }
        is_new
    }

    pub fn record(&self, to: &Destination, outcome: NetworkOutcome) {
        let mut state = self.0.lock();
        let Some((_, observer)) = state.run.clone() else { return };
        let seen = &mut state.seen[match outcome {
            NetworkOutcome::Refused { .. } => 0,
            NetworkOutcome::Audited => 1,
            NetworkOutcome::SecretSent { .. } => 2,
        }];
        let event = NetworkEvent { host: to.host.to_string(), port: to.port, outcome };
        if seen.len() < MAX_EVENTS && seen.insert(event.clone()) {
            drop(state);
            observer.record(event);
        }
    }

    pub fn note(&self, text: String) {
        let notes = &mut self.0.lock().notes;
        if notes.len() < MAX_NOTES && !notes.contains(&text) {
            notes.push(text);
        }
    }

    pub fn take_notes(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock().notes)
    }
}
