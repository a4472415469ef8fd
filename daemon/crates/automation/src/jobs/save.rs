//! Creating and changing a job, and whose rights it has afterwards.

use hermes_core::{Action, Author, Job, JobId, Schedule};
use hermes_runs::{Error, Result};
use hermes_store::JobWrite;

use super::check::MAX_LISTED;
use super::manage::blank;
use super::schedule::{shown_time, zone_of};
use super::{JobChange, Jobs};

/// A job that has been created or changed.
#[derive(Debug)]
pub struct Saved {
    pub job: Job,
    /// When it will fire, in a sentence.
    pub message: String,
    pub warnings: Vec<String>,
}

impl Jobs {
    pub async fn create(&self, change: &JobChange) -> Result<Saved> {
        if change.schedule.is_none() {
            return Err(Error::invalid("schedule", "is required"));
        }
        loop {
            let mut id = [0; 6];
            getrandom::fill(&mut id).map_err(|error| Error::Internal(error.to_string()))?;
            let job = blank(hex::encode(id).into(), self.author.clone(), self.engine.now());
            let write = JobWrite { job, replaces: None, firing: None, audit: None };
            if let Some(mut saved) = self.save(write, change, Action::JobCreate).await? {
                let by_name = self.find(self.listed(), &saved.job.name).await;
                if let Err(Error::JobConflict(ambiguity)) = by_name {
                    saved.warnings.push(ambiguity);
                }
                return Ok(saved);
            }
        }
    }

    pub async fn edit(&self, name: &str, change: &JobChange) -> Result<Saved> {
        if change.is_empty() {
            return Err(Error::invalid("the request", "names nothing to change"));
        }
        self.change(name, change, Action::JobUpdate).await
    }

    /// A firing that is under way goes on.
    pub async fn pause(&self, name: &str, reason: Option<String>) -> Result<Job> {
        let change =
            JobChange { paused: Some(true), paused_reason: reason, ..JobChange::default() };
        Ok(self.change(name, &change, Action::JobPause).await?.job)
    }

    /// The times that it missed while it was paused do not fire, unless it is a one-shot.
    pub async fn resume(&self, name: &str) -> Result<Job> {
        let change = JobChange { paused: Some(false), ..JobChange::default() };
        Ok(self.change(name, &change, Action::JobResume).await?.job)
    }

    async fn change(&self, name: &str, change: &JobChange, action: Action) -> Result<Saved> {
        let id = self.find(self.listed(), name).await?.id;
        loop {
            let write = self.engine.load(&id).await?;
            self.check_reach(&write.job).await?;
            if let Some(saved) = self.save(write, change, action).await? {
                return Ok(saved);
            }
        }
    }

    /// `None` if the job was changed meanwhile.
    async fn save(
        &self,
        mut write: JobWrite,
        change: &JobChange,
        action: Action,
    ) -> Result<Option<Saved>> {
        let (job, snapshot) = (&mut write.job, self.user.snapshot());
        // A run cannot send to a chat of its own choice, which could be anyone's.
        let mut targets = change.deliver.iter().chain(&change.failure_deliver);
        if self.author.run.is_some() && targets.any(|text| text.contains(':')) {
            let problem = "can only name home channels here, such as `telegram`; the user can \
                choose another chat with `hermesctl cron edit`";
            return Err(Error::invalid("deliver", problem));
        }
        let (task_before, was_paused) = (job.task.clone(), job.paused.is_some());
        let name_before = job.name.clone();
        let context_from = match &change.context_from {
            Some(names) => Some(self.context_ids(job, names).await?),
            None => None,
        };
        change.apply(job, context_from, self.engine.now(), &snapshot)?;
        if matches!(action, Action::JobPause | Action::JobResume) && job.next_run_at.is_none() {
            let problem = "the job's schedule is used up; give it a new one";
            return Err(Error::JobConflict(problem.to_owned()));
        }
        let mut warnings = Vec::new();
        // The name is sent with each result. The operator's edits change no author.
        let is_renamed =
            change.name.is_some() && job.name != name_before && self.author.tools.is_some();
        let is_rewritten = job.task != task_before || change.prompt.is_some() || is_renamed;
        if is_rewritten || change.adopts || write.replaces.is_none() {
            job.author = self.author_after_edit(job, change.adopts)?;
            job.task.workdir = job.task.workdir.take().or_else(|| self.own_workdir.clone());
            warnings = self.check(job).await?;
        } else if was_paused && job.paused.is_none() {
            self.user.renew(&job.author.identity).await?;
        }
        write.audit = Some(self.audit(action, &job.id, Some(job)));
        let Some(job) = self.engine.save(write).await? else { return Ok(None) };
        self.engine.expect(job.wake_at());
        warnings.extend(self.problem());
        Ok(Some(Saved { message: self.message(&job), job, warnings }))
    }

    /// Whoever changes what a job does becomes its author, so that nobody borrows another's
    /// rights. The operator does not, so that a small edit cannot widen a user's job unawares.
    pub(super) fn author_after_edit(&self, job: &Job, adopts: bool) -> Result<Author> {
        if self.author.tools.is_none() && !adopts {
            return Ok(job.author.clone());
        }
        if job.owner() != &self.author.identity.principal {
            let problem = format!("only {} can do that with this job", job.owner());
            return Err(Error::Forbidden { code: "not_owner", problem });
        }
        Ok(self.author.clone())
    }

    async fn context_ids(&self, job: &Job, names: &[String]) -> Result<Vec<JobId>> {
        if names.len() > MAX_LISTED {
            return Err(Error::invalid("context_from", format!("has over {MAX_LISTED} jobs")));
        }
        let mut ids = Vec::new();
        for name in names.iter().filter(|name| !name.is_empty()) {
            ids.push(match self.find(Some(job.owner()), name).await {
                _ if name == "self" => job.id.clone(),
                Err(error @ Error::JobNotFound(_)) => {
                    return Err(Error::invalid("context_from", format!("cannot be used: {error}")));
                }
                found => found?.id,
            });
        }
        Ok(ids)
    }

    fn message(&self, job: &Job) -> String {
        let next =
            job.next_run_at.map(|next| shown_time(next, &zone_of(job, &self.user.snapshot())));
        match (next, &job.schedule) {
            (None, _) => "Its schedule is used up.".to_owned(),
            _ if job.paused.is_some() => {
                "It is paused, and does not fire until it is resumed.".to_owned()
            }
            (Some(next), Schedule::Once { .. }) => format!("It fires once, at {next}."),
            (Some(next), schedule) => format!("It repeats ({schedule}), next at {next}."),
        }
    }
}
