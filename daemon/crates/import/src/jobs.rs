//! The scheduled jobs in `cron/jobs.json`.

use std::fs::{File, TryLockError};

use hermes_automation::jobs::Jobs;
use hermes_automation::jobs::python::{self, Imported};
use hermes_config::Snapshot;
use serde_json::Value;

use crate::error::Result;
use crate::importer::{Importer, wait};
use crate::{NoteKind, json_file};

pub(crate) const FILE: &str = "cron/jobs.json";

/// A gateway holds a lock for as long as it runs. The default profile's can serve the others.
fn is_gateway_running(snapshot: &Snapshot) -> bool {
    let homes = [snapshot.home(), snapshot.root()];
    let mut locks = homes.into_iter().flat_map(|home| File::open(home.join("gateway.lock")));
    locks.any(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn mark_of(id: &str) -> String {
    format!("job {id:.100}")
}

/// The marks of the jobs that Python's gateway fires at present.
pub(crate) fn fired_by_python(snapshot: &Snapshot) -> Vec<String> {
    if !is_gateway_running(snapshot) {
        return Vec::new();
    }
    let all = json_file::read(&snapshot.home().join(FILE)).and_then(records).unwrap_or_default();
    let enabled = all.iter().filter(|record| record["enabled"] != false);
    enabled.filter_map(|record| record["id"].as_str()).map(mark_of).collect()
}

fn records(mut file: Value) -> Result<Vec<Value>, String> {
    match file.get_mut("jobs").map(Value::take).unwrap_or(file) {
        Value::Array(records) => Ok(records),
        Value::Null => Ok(Vec::new()),
        _ => Err("it holds no list of jobs".to_owned()),
    }
}

pub(crate) fn import(importer: &mut Importer) -> Result<()> {
    let (snapshot, jobs) = (importer.runs.snapshot(), Jobs::of(&importer.runs));
    let would_fire_twice = is_gateway_running(&snapshot);
    let read = json_file::read(&importer.home().join(FILE)).and_then(records);
    for (index, record) in importer.unless_damaged(FILE, read)?.iter().flatten().enumerate() {
        let id = record["id"].as_str().map_or_else(|| format!("number {}", index + 1), Into::into);
        let mark = mark_of(&id);
        if importer.mark(&mark)?.is_some() {
            continue;
        }
        let subject =
            record["name"].as_str().map_or(mark.clone(), |name| format!("{mark} ({name})"));
        let read = python::read(record, &snapshot);
        let Some(Imported { job, warnings }) = importer.unless_damaged(&subject, read)? else {
            continue;
        };
        for warning in warnings {
            importer.note(NoteKind::Changed, &subject, warning)?;
        }
        if job.next_run_at.is_some() {
            importer.note_check(&subject, wait(jobs.check_import(&job)))?;
        }
        if would_fire_twice {
            let reason = "Python Hermes's gateway is running, and would fire it too. Stop and \
                          disable that gateway, then import again";
            importer.note(NoteKind::HeldBack, &subject, reason)?;
            continue;
        }
        if importer.add(mark, &subject, || wait(jobs.import(job)))? {
            importer.counts.jobs += 1;
        }
    }
    match jobs.problem().filter(|_| importer.counts.jobs > 0) {
        Some(problem) => importer.note(NoteKind::Changed, "jobs", problem),
        None => Ok(()),
    }
}
