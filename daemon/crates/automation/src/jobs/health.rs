//! Why jobs do not fire.

use std::sync::Arc;

use hermes_config::Finding;
use hermes_core::{Job, JobState};
use hermes_runs::{ErrorKind, Runs};
use hermes_store::JobFilter;

use super::{Engine, Jobs, Listing};

const ON_DEMAND: &str = "This hermesd was started on demand, and fires no job. Keep one running \
with `hermesctl service install`.";

impl Jobs {
    /// Why no job fires, if none does.
    pub fn problem(&self) -> Option<String> {
        match self.user.snapshot().refuses_runs() {
            Some(_) => Some("No job fires until the configuration is mended.".to_owned()),
            None => self.engine.is_on_demand().then(|| ON_DEMAND.to_owned()),
        }
    }
}

/// What `hermesctl doctor` says of every user's jobs. A store that fails has a finding of its own.
pub async fn diagnose(runs: &Arc<Runs>) -> Vec<Finding> {
    let stored = runs.job_store().jobs(None, JobFilter::All).await.unwrap_or_default();
    let Listing { jobs, damaged } = Listing::of(stored);
    let mut findings: Vec<_> = damaged.into_iter().map(Finding::error).collect();
    if Engine::of(runs).is_on_demand() && jobs.iter().any(|it| it.state() == JobState::Scheduled) {
        findings.push(Finding::warning(format!("jobs are scheduled. {ON_DEMAND}")));
    }
    for job in jobs.iter().filter(|it| it.state() == JobState::Scheduled) {
        findings.extend(lost_key(runs, job).await);
    }
    findings
}

async fn lost_key(runs: &Runs, job: &Job) -> Option<Finding> {
    let renewed = runs.renew(&job.author.identity).await;
    let why = renewed.err().filter(|error| error.kind() == ErrorKind::Forbidden)?;
    let (id, name, user) = (&job.id, &job.name, job.owner());
    let with_key = match user.is_owner() {
        true => String::new(),
        false => format!(" with a key made with `--user {user}`"),
    };
    Some(Finding::warning(format!(
        "the job {name:?} will fail: {why}. Run `hermesctl cron edit {id} --adopt`{with_key}, or \
         remove the job"
    )))
}
