//! Firing jobs because someone asks for it.

use futures_util::stream::{self, StreamExt, TryStreamExt};
use hermes_config::keys;
use hermes_core::{Action, Firing, FiringRequest, Job, JobId};
use hermes_runs::{Error, Result};
use hermes_store::StoreError;

use super::Jobs;
use super::firing::Begin;
use super::manage::MOST_FIRINGS;

impl Jobs {
    /// Fires a job beside its schedule, even a paused one, as soon as it has no firing under way.
    /// `extra` is added to the prompt this once.
    pub async fn run_now(&self, name: &str, extra: Option<String>) -> Result<Job> {
        if self.user.draining().is_cancelled() {
            return Err(Error::Draining);
        }
        let job = self.get(name).await?;
        self.check_reach(&job).await?;
        let extra = match extra.filter(|text| !text.trim().is_empty()) {
            Some(_) if job.task.no_agent => {
                return Err(Error::invalid(
                    "prompt",
                    "cannot be given to a job that calls no model",
                ));
            }
            Some(text) => {
                let author = self.author_after_edit(&job, false)?;
                self.check(&Job { author: author.clone(), ..job.clone() }).await?;
                Some((text, author))
            }
            None => self.user.renew(&job.author.identity).await.map(|_| None)?,
        };
        let requested = self.engine.update(&job.id, |write| {
            let request = FiringRequest { at: self.engine.now(), extra: extra.clone() };
            if write.job.requested.replace(request).is_some_and(|it| it.extra.is_some()) {
                return Err(Error::JobConflict("the job is already about to run".to_owned()));
            }
            write.audit = Some(self.audit(Action::JobRun, &job.id, Some(&job)));
            Ok(true)
        });
        let job = requested.await?;
        self.engine.expect(job.wake_at());
        if self.engine.is_on_demand() {
            let (engine, id) = (self.engine.clone(), job.id.clone());
            self.user.spawn(async move {
                let advance = || engine.advance(&id, Begin::Requested);
                while advance().await.is_ok_and(|job| job.requested.is_some()) {}
            });
        }
        Ok(job)
    }

    /// As [`Self::run_now`], and returns the firing once it has ended.
    pub async fn run_and_wait(&self, name: &str, extra: Option<String>) -> Result<Firing> {
        let mut job = self.run_now(name, extra).await?;
        let number = job.firings + 1;
        while job.last.as_ref().is_none_or(|last| last.number < number) {
            if job.requested.is_none() && job.current.is_none() {
                return Err(Error::JobConflict(
                    "the job was paused before it could run".to_owned(),
                ));
            }
            job = self.engine.advance(&job.id, Begin::Requested).await?;
        }
        let history = self.history(Some(&job.id), MOST_FIRINGS).await?;
        let firing = history.into_iter().find(|firing| firing.number == number);
        firing.ok_or_else(|| Error::JobNotFound(name.to_owned()))
    }

    /// Fires every user's jobs that are due, and returns the firings once they have ended. It is
    /// for the operator, where no daemon stays running.
    pub async fn tick(&self) -> Result<Vec<Firing>> {
        let (engine, snapshot) = (self.engine.clone(), self.user.snapshot());
        if let Some(finding) = snapshot.refuses_runs() {
            return Err(Error::BrokenConfig { finding: finding.to_string() });
        }
        let (now, limit) = (engine.now(), snapshot.get(&keys::cron::MAX_PARALLEL_JOBS));
        let due = self.user.job_store().agenda(now).await?.due;
        let fire = move |id: JobId| {
            let engine = engine.clone();
            async move {
                match engine.advance(&id, Begin::Due).await {
                    Ok(_) => {
                        let newest = engine.runs.job_store().firings(None, Some(&id), 1).await?;
                        Ok(newest.into_iter().find(|firing| firing.ended_at >= Some(now)))
                    }
                    Err(Error::JobNotFound(_) | Error::Store(StoreError::Unreadable { .. })) => {
                        Ok(None)
                    }
                    Err(error) => Err(error),
                }
            }
        };
        let at_once = limit.map_or(usize::MAX, |limit| limit as usize);
        let fired: Vec<_> =
            stream::iter(due).map(fire).buffer_unordered(at_once).try_collect().await?;
        Ok(fired.into_iter().flatten().collect())
    }
}
