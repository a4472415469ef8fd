//! The runs that are in memory, and each session's line of them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::live::LiveRun;

#[derive(Default)]
pub(crate) struct Registry(Mutex<Tables>);

#[derive(Default)]
struct Tables {
    /// A run stays here until its ending is stored.
    runs: HashMap<String, Arc<LiveRun>>,
    /// By session. The run at the front has the turn.
    lines: HashMap<String, VecDeque<Arc<LiveRun>>>,
    in_line: usize,
}

impl Registry {
    pub fn get(&self, run_id: &str) -> Option<Arc<LiveRun>> {
        self.0.lock().runs.get(run_id).cloned()
    }

    /// How many runs have not settled.
    pub fn unsettled_count(&self) -> usize {
        self.0.lock().in_line
    }

    pub fn unsettled(&self) -> Vec<Arc<LiveRun>> {
        self.0.lock().lines.values().flatten().cloned().collect()
    }

    pub fn of_session(&self, session_id: &str) -> Vec<Arc<LiveRun>> {
        self.0.lock().lines.get(session_id).into_iter().flatten().cloned().collect()
    }

    pub fn enter(&self, live: &Arc<LiveRun>) {
        let mut tables = self.0.lock();
        tables.runs.insert(live.id.clone(), live.clone());
        tables.in_line += 1;
        let line = tables.lines.entry(live.session_id.clone()).or_default();
        line.push_back(live.clone());
        if line.len() == 1 {
            live.give_turn();
        }
    }

    /// Frees the run's place under the cap, and passes its session's turn on.
    pub fn leave_line(&self, live: &LiveRun) {
        let tables = &mut *self.0.lock();
        let Some(line) = tables.lines.get_mut(&live.session_id) else { return };
        let Some(place) = line.iter().position(|other| other.id == live.id) else { return };
        line.remove(place);
        tables.in_line -= 1;
        match line.front() {
            Some(next) if place == 0 => next.give_turn(),
            Some(_) => {}
            None => drop(tables.lines.remove(&live.session_id)),
        }
    }

    pub fn forget(&self, live: &LiveRun) {
        self.leave_line(live);
        self.0.lock().runs.remove(&live.id);
    }
}
