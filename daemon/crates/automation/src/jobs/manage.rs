//! Finding, listing and removing jobs. A caller names a job by its id, or by its name in any case.

use std::collections::BTreeMap;

use hermes_core::{
    Action, ApprovalPolicy, AuditEntry, Author, Delivery, Firing, Identity, Job, JobId, JobState,
    JobTask, Principal, Repeat, Schedule, Scope, Time, ToolLimit,
};
use hermes_runs::{Error, Result, UserRuns};
use hermes_store::{DeliveryFilter, JobFilter, JobWrite, Refusal, StoreError, StoredJob};

use super::check::MAX_LISTED;
use super::{Engine, Jobs, output, submission};

pub(super) const MOST_FIRINGS: u32 = 500;

pub struct Listing {
    pub jobs: Vec<Job>,
    /// A sentence for each job that cannot be read.
    pub damaged: Vec<String>,
}

/// A caller who writes a job directly, not through a run.
pub(super) fn author(identity: &Identity) -> Author {
    Author {
        tools: (!identity.is_socket()).then_some(ToolLimit::API),
        // Who can approve their own commands gains nothing from `approvals.cron_mode`.
        approvals: match identity.has(Scope::Approve) {
            true => ApprovalPolicy::Cron,
            false => ApprovalPolicy::Unattended,
        },
        identity: identity.clone(),
        run: None,
        session_key: None,
        max_turns: None,
        max_total_tokens: None,
        max_cost: None,
    }
}

/// A job that has nothing to do and no time yet.
pub(super) fn blank(id: JobId, author: Author, created_at: Time) -> Job {
    Job {
        id,
        name: String::new(),
        author,
        task: JobTask::default(),
        schedule: Schedule::Once { at: Time::default(), display: String::new() },
        timezone: None,
        repeat: Repeat::default(),
        paused: None,
        created_at,
        next_run_at: None,
        planned_in: None,
        fired_at: None,
        requested: None,
        firings: 0,
        current: None,
        last: None,
    }
}

impl Listing {
    pub(super) fn of(stored: Vec<StoredJob>) -> Self {
        let (mut jobs, mut damaged) = (Vec::new(), Vec::new());
        for StoredJob { id, job, .. } in stored {
            match job {
                Ok(job) => jobs.push(job),
                Err(error) => damaged.push(format!(
                    "{error}. It does not fire; delete it with `hermesctl cron remove {id}`"
                )),
            }
        }
        Self { jobs, damaged }
    }
}

impl Jobs {
    pub fn of(user: &UserRuns) -> Self {
        let identity = user.identity();
        Self {
            engine: Engine::of(user),
            user: user.clone(),
            author: author(identity),
            sees_all: identity.has(Scope::Admin),
            workdirs: None,
            own_workdir: None,
        }
    }

    /// Oldest first. With `all`, also those that are paused or completed.
    pub async fn list(&self, all: bool) -> Result<Listing> {
        let mut listing = Listing::of(self.stored(self.listed(), JobFilter::All).await?);
        listing.jobs.retain(|job| all || job.state() == JobState::Scheduled);
        Ok(listing)
    }

    pub async fn get(&self, name: &str) -> Result<Job> {
        Ok(self.find(self.listed(), name).await?.job?)
    }

    /// The newest firings of one job, or of all.
    pub async fn history(&self, name: Option<&str>, limit: u32) -> Result<Vec<Firing>> {
        let id = match name {
            Some(name) => Some(self.find(self.listed(), name).await?.id),
            None => None,
        };
        Ok(self
            .user
            .job_store()
            .firings(self.listed(), id.as_ref(), limit.min(MOST_FIRINGS))
            .await?)
    }

    /// Why each job's last result has not reached a target, for the jobs of which that is so.
    pub async fn delivery_errors(&self, jobs: &[Job]) -> Result<BTreeMap<JobId, String>> {
        let mut unsent = self.user.delivery_errors().await?;
        let errors = jobs.iter().filter_map(|job| {
            let left_out = job.last.as_ref().and_then(|last| last.delivery_error.clone());
            Some((job.id.clone(), left_out.or(unsent.remove(&submission::source(job)))?))
        });
        Ok(errors.collect())
    }

    /// The newest messages with the job's results.
    pub async fn deliveries(&self, job: &Job, limit: u32) -> Result<Vec<Delivery>> {
        let source = Some(submission::source(job));
        self.user.deliveries(DeliveryFilter { source, limit, ..DeliveryFilter::default() }).await
    }

    /// With its history and output files. A run that it has started goes on. Returns the job's id,
    /// and the job unless it was damaged.
    pub async fn remove(&self, name: &str) -> Result<(JobId, Option<Job>)> {
        loop {
            let StoredJob { id, revision, job } = self.find(self.listed(), name).await?;
            if let Ok(job) = &job {
                self.check_reach(job).await?;
            }
            let audit = self.audit(Action::JobRemove, &id, job.as_ref().ok());
            match self.user.job_store().delete_job(&id, revision, Some(audit)).await {
                Err(StoreError::Refused(Refusal::Stale)) => continue,
                deleted => deleted?,
            }
            if let Err(error) = output::remove(&self.user.snapshot(), &id).await {
                tracing::warn!(job = %id, "the job's output files were not deleted: {error}");
            }
            return Ok((id, job.ok()));
        }
    }

    /// Stores a job that [`super::python::read`] made. False if its id is taken.
    pub async fn import(&self, mut job: Job) -> Result<bool> {
        job.author = self.author.clone();
        let (audit, firing) =
            (self.audit(Action::JobCreate, &job.id, Some(&job)), job.last.clone());
        let saved = self.engine.save(JobWrite { job, replaces: None, firing, audit: Some(audit) });
        Ok(saved.await?.inspect(|job| self.engine.expect(job.wake_at())).is_some())
    }

    pub(super) async fn find(&self, owner: Option<&Principal>, name: &str) -> Result<StoredJob> {
        let mut found = self.stored(owner, JobFilter::Id(name.to_lowercase().into())).await?;
        if found.is_empty() {
            found = self.stored(owner, JobFilter::Name(name.trim().to_owned())).await?;
        }
        if found.len() > 1 {
            let ids: Vec<_> = found.iter().take(MAX_LISTED).map(|it| it.id.as_str()).collect();
            let problem =
                format!("{name:?} is the name of several jobs; give an id: {}", ids.join(", "));
            return Err(Error::JobConflict(problem));
        }
        found.pop().ok_or_else(|| Error::JobNotFound(name.to_owned()))
    }

    async fn stored(&self, owner: Option<&Principal>, which: JobFilter) -> Result<Vec<StoredJob>> {
        Ok(self.user.job_store().jobs(owner, which).await?)
    }

    pub(super) fn listed(&self) -> Option<&Principal> {
        (!self.sees_all).then_some(&self.author.identity.principal)
    }

    pub(super) fn audit(&self, action: Action, id: &JobId, job: Option<&Job>) -> AuditEntry {
        let mut entry = AuditEntry::new(self.author.identity.actor(), action, id.as_str());
        if let Some(run) = &self.author.run {
            entry = entry.with("run", run);
        }
        match job.map(Job::owner).filter(|owner| **owner != self.author.identity.principal) {
            Some(owner) => entry.with("owner", owner.as_str()),
            None => entry,
        }
    }
}
