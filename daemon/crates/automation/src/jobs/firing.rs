//! One firing, from the job's due time to the record of its result.

use std::time::Duration;

use hermes_config::keys;
use hermes_core::{Delivery, Firing, FiringStatus, Job, JobId, Pause, Reason, Run};
use hermes_runs::{Error, ErrorKind, Notification, Result};
use hermes_store::{JobWrite, Refusal, StoreError};
use tokio::time::{sleep, timeout};

use super::schedule::zone_of;
use super::{Engine, output, plan, submission};

pub(super) const RETRY: Duration = Duration::from_secs(1);
/// How often a firing that is held up by its key's own limits asks again.
const RETRY_OVER_LIMIT: Duration = Duration::from_secs(5);
/// How long whoever began a firing is left to submit it, before the scheduler does that too.
const HEAD_START: Duration = Duration::from_millis(500);
/// How much of an answer a firing keeps, which is what `context_from` passes on.
const OUTPUT_CHARS: usize = 8000;
const ERROR_CHARS: usize = 2000;

/// Which firing may be begun, if none is under way.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Begin {
    Nothing,
    Requested,
    Due,
}

impl Engine {
    /// Takes one firing of a job to its end, and returns the job as it then is.
    pub(super) async fn advance(&self, id: &JobId, mut begin: Begin) -> Result<Job> {
        let (mut permit, mut defers) = (None, begin == Begin::Due);
        loop {
            let write = self.load(id).await?;
            let job = &write.job;
            let is_due = job.wake_at().is_some_and(|time| time <= self.now());
            let may_begin = match begin {
                Begin::Nothing => false,
                Begin::Requested => job.requested.is_some(),
                Begin::Due => is_due,
            };
            match job.current.clone() {
                None if !may_begin => return Ok(write.job),
                None if job.next_run().is_none() => return self.expire(write).await,
                Some(Firing { run: Some(run), .. }) => {
                    drop(permit);
                    return self.await_end(write.job, &run).await;
                }
                _ if self.runs.draining().is_cancelled() => return Err(Error::Draining),
                Some(_) if defers => {
                    (permit, defers, begin) = (None, false, Begin::Nothing);
                    sleep(HEAD_START).await;
                }
                // The job is read again after the wait, in which it may have been paused.
                _ if permit.is_none() => permit = self.state.admissions.acquire().await.ok(),
                None => defers &= !self.begin(write).await?,
                Some(firing) => {
                    begin = Begin::Nothing;
                    match self.admit(job, firing).await {
                        Err(Error::AtCapacity(_)) => self.until_room().await,
                        Err(Error::OverLimit(_)) => {
                            permit = None;
                            sleep(RETRY_OVER_LIMIT).await;
                        }
                        admitted => admitted?,
                    }
                }
            }
        }
    }

    /// False if the job has changed since it was read.
    async fn begin(&self, mut write: JobWrite) -> Result<bool> {
        let snapshot = self.runs.profile().snapshot();
        let (zone, catches_up) =
            (zone_of(&write.job, &snapshot), snapshot.get(&keys::cron::CATCH_UP_MISSED));
        let firing = plan::begin(&mut write.job, self.now(), &zone, catches_up);
        if firing.status == FiringStatus::Missed {
            tracing::warn!(job = %firing.job, "the job missed its time, and waits for the next");
        }
        Ok(self.save(JobWrite { firing: Some(firing), ..write }).await?.is_some())
    }

    /// Gives the firing its run, or ends it if it can never have one. An error is worth a retry.
    async fn admit(&self, job: &Job, mut firing: Firing) -> Result<()> {
        let author = submission::author_of(job, &firing);
        let user = match self.runs.renew(&author.identity).await {
            Ok(identity) => self.runs.as_user(identity),
            Err(error) if error.kind() == ErrorKind::Forbidden => {
                let pauses = *author == job.author;
                return self.refuse(job, firing, &error, pauses).await;
            }
            Err(error) => return Err(error),
        };
        let author = submission::renewed(author, user.identity());
        let (submission, left_out) = match self.submission(job, &firing, &author).await {
            Err(error) if error.kind() == ErrorKind::Damaged => {
                return self.refuse(job, firing, &error, false).await;
            }
            made => made?,
        };
        firing.delivery_error = left_out;
        let error = match user.submit(submission).await {
            Ok(accepted) => {
                if !accepted.replayed {
                    tracing::info!(job = %job.id, run_id = %accepted.run.id, "job fired");
                }
                firing.run = Some(accepted.run.id);
                let noted = self.update(&job.id, |write| {
                    let current = write.job.current.as_mut();
                    let current =
                        current.filter(|it| it.number == firing.number && it.run.is_none());
                    write.firing = current.map(|it| {
                        it.clone_from(&firing);
                        firing.clone()
                    });
                    Ok(write.firing.is_some())
                });
                return noted.await.map(drop);
            }
            Err(error) => error,
        };
        let is_passing = matches!(
            error.kind(),
            ErrorKind::AtCapacity | ErrorKind::Draining | ErrorKind::Unavailable
        );
        if is_passing && !matches!(error, Error::BudgetExceeded(_)) {
            return Err(error);
        }
        self.refuse(job, firing, &error, false).await
    }

    /// Ends a firing that got no run, and tells those who would have been told of a failed one.
    async fn refuse(&self, job: &Job, firing: Firing, why: &Error, pauses: bool) -> Result<()> {
        // A job with no time left is completed. Its pause shows only if it gets a new schedule.
        let shows_pause = pauses && job.next_run_at.is_some();
        let error = format!(
            "no run was started{}: {why}",
            if shows_pause { ", and the job is paused" } else { "" }
        );
        tracing::warn!(job = %job.id, "{error}");
        let (deliver, _) = submission::deliver(job, &self.runs.profile().snapshot()).await;
        let notification = Notification {
            targets: deliver.failure_targets.unwrap_or(deliver.targets),
            text: format!("The job {} ({}) failed: {error}", job.name, job.id),
            source: deliver.source,
            key: Some(submission::key(&firing)),
            retry_for: Delivery::RETRY_FOR,
        };
        let mut firing = self.ended(firing, Some(error), "");
        if !notification.targets.is_empty() {
            // The key's present policy decides. One that has ended may still say that it has.
            let earlier = &job.author.identity;
            let sender = self.runs.renew(earlier).await.unwrap_or_else(|_| earlier.clone());
            let sent = self.runs.as_user(sender).send(notification).await;
            firing.delivery_error = sent.err().map(|error| error.to_string());
        }
        let pause = pauses.then(|| Pause { at: self.now(), reason: Some(why.to_string()) });
        self.record(job, firing, "", pause).await.map(drop)
    }

    async fn until_room(&self) {
        let _ = timeout(RETRY, self.state.run_ended.notified()).await;
    }

    async fn await_end(&self, mut job: Job, run: &str) -> Result<Job> {
        let Some(firing) = job.current.take() else { return Ok(job) };
        let (error, answer) = match self.runs.as_user(job.author.identity.clone()).wait(run).await {
            Ok(run) => result_of(run),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Damaged) => {
                (Some(format!("the run's outcome is unknown: {error}")), String::new())
            }
            Err(error) => return Err(error),
        };
        self.state.run_ended.notify_one();
        // It may have been removed meanwhile, and its files with it.
        self.load(&job.id).await?;
        self.record(&job, self.ended(firing, error, &answer), &answer, None).await
    }

    fn ended(&self, firing: Firing, error: Option<String>, answer: &str) -> Firing {
        Firing {
            status: if error.is_some() { FiringStatus::Failed } else { FiringStatus::Completed },
            ended_at: Some(self.now()),
            error: error.map(|error| error.chars().take(ERROR_CHARS).collect()),
            output: answer.chars().take(OUTPUT_CHARS).collect(),
            ..firing
        }
    }

    /// The file comes first, so that a crash between the two only has it written again.
    async fn record(
        &self,
        job: &Job,
        firing: Firing,
        answer: &str,
        pause: Option<Pause>,
    ) -> Result<Job> {
        let snapshot = self.runs.profile().snapshot();
        let written = match self.runs.masker_of(job.owner()).await {
            Ok(masker) => output::write(&snapshot, masker, job, &firing, answer).await,
            Err(error) => Err(std::io::Error::other(error.to_string())),
        };
        if let Err(error) = written {
            tracing::warn!(job = %job.id, "the job's output file was not written: {error}");
        }
        self.update(&job.id, |write| {
            let job = &mut write.job;
            if job.current.as_ref().is_none_or(|current| current.number != firing.number) {
                return Ok(false);
            }
            let zone = zone_of(job, &snapshot);
            plan::end(job, &firing, &zone);
            job.paused = pause.clone().or(job.paused.take());
            write.firing = Some(firing.clone());
            Ok(true)
        })
        .await
    }

    /// Deletes a job whose schedule was used up long ago. Its output files stay.
    async fn expire(&self, JobWrite { job, replaces, .. }: JobWrite) -> Result<Job> {
        match self.runs.job_store().delete_job(&job.id, replaces.unwrap_or_default(), None).await {
            Ok(()) => Err(Error::JobNotFound(job.id.into())),
            Err(StoreError::Refused(Refusal::Stale)) => Ok(job),
            Err(error) => Err(error.into()),
        }
    }
}

/// What went wrong, if anything did, and the answer.
fn result_of(run: Run) -> (Option<String>, String) {
    let Some(ending) = run.ending else { return Default::default() };
    let error = ending.error().or_else(|| match ending.reason {
        Reason::Stopped => Some("the run was stopped".to_owned()),
        _ => ending.text.trim().is_empty().then(|| "the model's answer was empty".to_owned()),
    });
    (error, ending.text)
}
