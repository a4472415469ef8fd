//! `terminal.memory_limit_mb` and `terminal.max_processes`. All of it blocks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use hermes_process::{Cgroup, Resource};
use parking_lot::Mutex;

use crate::{Error, Limits, Wall};

fn asked(limits: Limits) -> impl Iterator<Item = (Resource, u64)> {
    let bytes = limits.memory_mb.map(|megabytes| megabytes.min(1 << 40) << 20);
    let memory = bytes.map(|bytes| (Resource::Memory, bytes));
    memory.into_iter().chain(limits.processes.map(|most| (Resource::Processes, most.into())))
}

/// Fails if this machine cannot apply one of them.
pub(super) fn check(limits: Limits) -> Result<(), String> {
    asked(limits).find_map(|(resource, _)| resource.refusal()).map_or(Ok(()), |it| Err(it.into()))
}

/// A session's cgroup. New limits get a new one, and what already runs keeps the old.
#[derive(Default)]
pub(super) struct SessionCgroup(Mutex<Option<(Limits, Arc<Cgroup>)>>);

impl SessionCgroup {
    pub fn for_command(&self, limits: Limits) -> Result<Option<Limited>, Error> {
        let mut known = self.0.lock();
        if limits == Limits::default() {
            return Ok(None);
        }
        let cgroup = match known.as_ref().filter(|(old, _)| *old == limits) {
            Some((_, cgroup)) => cgroup.clone(),
            None => Arc::new(Cgroup::new(asked(limits)).map_err(|error| Error::WallRefused {
                wall: Wall::Resources,
                reason: format!("cannot make a cgroup: {error}"),
            })?),
        };
        *known = Some((limits, cgroup.clone()));
        let told = RESOURCES.map(|resource| cgroup.times_reached(resource).into());
        Ok(Some(Limited { cgroup, limits, told }))
    }
}

const RESOURCES: [Resource; 2] = [Resource::Memory, Resource::Processes];

/// One command's place in the cgroup.
pub(super) struct Limited {
    pub cgroup: Arc<Cgroup>,
    limits: Limits,
    /// How often each of `RESOURCES` had run out at the last look.
    told: [AtomicU64; 2],
}

impl Limited {
    /// The limits that were reached since the command started.
    pub fn notes(&self) -> Vec<String> {
        let reached = RESOURCES.into_iter().zip(&self.told).filter(|(resource, told)| {
            let now = self.cgroup.times_reached(*resource);
            told.swap(now, Ordering::Relaxed) < now
        });
        let note = |(resource, _)| match resource {
            Resource::Memory => format!(
                "a process was killed, as the session passed terminal.memory_limit_mb ({} MB)",
                self.limits.memory_mb.unwrap_or_default()
            ),
            Resource::Processes => format!(
                "a process could not start, as the session reached terminal.max_processes ({})",
                self.limits.processes.unwrap_or_default()
            ),
        };
        reached.map(note).collect()
    }
}
