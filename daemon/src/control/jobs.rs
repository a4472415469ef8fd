//! The `Jobs` service.

use std::sync::Arc;
use std::time::Duration;

use hermes_automation::jobs::{
    JobChange, Jobs, Listing, Saved, options_of, profile_zone, zone_name, zone_of,
};
use hermes_config::Snapshot;
use hermes_core::{Firing, Job, Time};
use hermes_proto::v1;
use hermes_runs::{Error, UserRuns};
use tonic::{Request, Response, Status};

use super::lookup::{self, Peer};
use super::work;
use crate::Daemon;

const USUAL_FIRINGS: u32 = 20;

type Reply<T> = Result<Response<T>, Status>;

pub struct Service(pub Arc<Daemon>);

/// The caller's jobs, and the name that a request gives.
struct Named {
    runs: UserRuns,
    jobs: Jobs,
    name: String,
}

impl Service {
    async fn open(&self, peer: &Peer, job: Option<v1::JobReference>) -> Result<Named, Status> {
        let v1::JobReference { profile, name } = job.unwrap_or_default();
        let runs = lookup::user_runs(&self.0, peer, &profile).await?;
        Ok(Named { jobs: Jobs::of(&runs), runs, name })
    }
}

impl Named {
    async fn shown(&self, jobs: Vec<Job>) -> Result<Vec<v1::Job>, Status> {
        let mut errors = self.jobs.delivery_errors(&jobs).await.map_err(refusal)?;
        let snapshot = self.runs.snapshot();
        let shown =
            |it: Job| v1::Job { last_delivery_error: errors.remove(&it.id), ..job(it, &snapshot) };
        Ok(jobs.into_iter().map(shown).collect())
    }

    async fn reply(&self, found: Result<Job, Error>) -> Reply<v1::Job> {
        let mut shown = self.shown(vec![found.map_err(refusal)?]).await?;
        Ok(Response::new(shown.pop().unwrap_or_default()))
    }

    async fn saved(&self, saved: Result<Saved, Error>) -> Reply<v1::JobSaved> {
        let Saved { job, message, warnings } = saved.map_err(refusal)?;
        let job = self.shown(vec![job]).await?.pop();
        Ok(Response::new(v1::JobSaved { job, message, warnings }))
    }
}

#[tonic::async_trait]
impl v1::jobs_server::Jobs for Service {
    async fn list(&self, request: Request<v1::JobListRequest>) -> Reply<v1::JobList> {
        let (peer, v1::JobListRequest { profile, all }) =
            (Peer::of(&request), request.into_inner());
        let named =
            self.open(&peer, Some(v1::JobReference { profile, name: String::new() })).await?;
        let Listing { jobs, damaged } = named.jobs.list(all).await.map_err(refusal)?;
        Ok(Response::new(v1::JobList {
            jobs: named.shown(jobs).await?,
            damaged,
            problem: named.jobs.problem(),
            timezone: zone_name(&profile_zone(&named.runs.snapshot())).to_owned(),
        }))
    }

    async fn get(&self, request: Request<v1::JobReference>) -> Reply<v1::Job> {
        let named = self.open(&Peer::of(&request), Some(request.into_inner())).await?;
        named.reply(named.jobs.get(&named.name).await).await
    }

    async fn create(&self, request: Request<v1::JobRequest>) -> Reply<v1::JobSaved> {
        let named = self.open(&Peer::of(&request), request.get_ref().job.clone()).await?;
        let change = change(request.into_inner(), &named.runs).await?;
        named.saved(named.jobs.create(&change).await).await
    }

    async fn update(&self, request: Request<v1::JobRequest>) -> Reply<v1::JobSaved> {
        let named = self.open(&Peer::of(&request), request.get_ref().job.clone()).await?;
        let change = change(request.into_inner(), &named.runs).await?;
        named.saved(named.jobs.edit(&named.name, &change).await).await
    }

    async fn pause(&self, request: Request<v1::JobPauseRequest>) -> Reply<v1::Job> {
        let (peer, v1::JobPauseRequest { job, reason }) =
            (Peer::of(&request), request.into_inner());
        let named = self.open(&peer, job).await?;
        named.reply(named.jobs.pause(&named.name, reason).await).await
    }

    async fn resume(&self, request: Request<v1::JobReference>) -> Reply<v1::Job> {
        let named = self.open(&Peer::of(&request), Some(request.into_inner())).await?;
        named.reply(named.jobs.resume(&named.name).await).await
    }

    async fn remove(&self, request: Request<v1::JobReference>) -> Reply<v1::JobRemoved> {
        let named = self.open(&Peer::of(&request), Some(request.into_inner())).await?;
        let (id, _) = named.jobs.remove(&named.name).await.map_err(refusal)?;
        Ok(Response::new(v1::JobRemoved { id: id.into() }))
    }

    async fn run(&self, request: Request<v1::JobRunRequest>) -> Reply<v1::JobRan> {
        let (peer, asked) = (Peer::of(&request), request.into_inner());
        let Named { runs, jobs, name } = self.open(&peer, asked.job).await?;
        if !asked.wait {
            jobs.run_now(&name, asked.prompt).await.map_err(refusal)?;
            return Ok(Response::new(v1::JobRan::default()));
        }
        let ended = jobs.run_and_wait(&name, asked.prompt).await.map_err(refusal)?;
        let ending = match &ended.run {
            Some(id) => runs.get(id).await.map_err(refusal)?.ending,
            None => None,
        };
        let output = ending.map(|ending| ending.text).unwrap_or_default();
        Ok(Response::new(v1::JobRan { firing: Some(firing(ended)), output }))
    }

    async fn history(&self, request: Request<v1::JobHistoryRequest>) -> Reply<v1::JobFirings> {
        let (peer, v1::JobHistoryRequest { job, limit }) =
            (Peer::of(&request), request.into_inner());
        let Named { jobs, name, .. } = self.open(&peer, job).await?;
        let limit = if limit == 0 { USUAL_FIRINGS } else { limit };
        firings(jobs.history(Some(name.as_str()).filter(|name| !name.is_empty()), limit).await)
    }

    async fn tick(&self, request: Request<v1::JobListRequest>) -> Reply<v1::JobFirings> {
        let runs =
            lookup::user_runs(&self.0, &Peer::of(&request), &request.get_ref().profile).await?;
        firings(Jobs::of(&runs).tick().await)
    }
}

fn refusal(error: Error) -> Status {
    match error {
        Error::JobNotFound(_) => {
            Status::not_found(lookup::bounded(format!("{error}; see `hermesctl cron list --all`")))
        }
        error => lookup::refusal(error),
    }
}

async fn change(asked: v1::JobRequest, runs: &UserRuns) -> Result<JobChange, Status> {
    let masker = runs.masker_of(&runs.identity().principal).await.map_err(refusal)?;
    let budget = asked.budget.map(Duration::try_from_secs_f64).transpose();
    Ok(JobChange {
        name: asked.name,
        schedule: asked.schedule,
        timezone: asked.timezone,
        repeat: asked.repeat,
        paused: asked.paused,
        paused_reason: None,
        prompt: asked.prompt,
        skills: asked.skills.map(|list| list.names),
        add_skills: asked.add_skills,
        remove_skills: asked.remove_skills,
        script: asked.script,
        no_agent: asked.no_agent,
        context_from: asked.context_from.map(|list| list.names),
        workdir: asked.workdir,
        deliver: asked.deliver,
        failure_deliver: asked.failure_deliver,
        budget: budget
            .map_err(|_| Status::invalid_argument("budget must be a number of seconds"))?,
        denies_flagged: asked.denies_flagged,
        run: work::parse_prompt(asked.run.unwrap_or_default(), &masker)?,
        clear: asked.clear,
        adopts: asked.adopt,
    })
}

fn job(job: Job, snapshot: &Snapshot) -> v1::Job {
    let in_run = job.author.run.as_ref().map(|run| format!(", in {run}")).unwrap_or_default();
    let options = options_of(&job.task).map(|(name, value)| {
        (name.to_owned(), value.as_str().map_or_else(|| value.to_string(), str::to_owned))
    });
    v1::Job {
        user: job.owner().to_string(),
        author: format!("{}{in_run}", job.author.identity.credential),
        schedule: job.schedule.to_string(),
        timezone: zone_name(&zone_of(&job, snapshot)).to_owned(),
        state: job.state().as_str().to_owned(),
        next_run_at: job.next_run().map(Time::seconds),
        deliver: job.task.shown_deliver().to_owned(),
        options: options.collect(),
        id: job.id.into(),
        name: job.name,
        paused_reason: job.paused.and_then(|pause| pause.reason),
        repeat: job.repeat.times,
        completed: job.repeat.completed,
        created_at: job.created_at.seconds(),
        current: job.current.map(firing),
        last: job.last.map(firing),
        last_delivery_error: None,
        prompt: job.task.prompt,
        skills: job.task.skills,
        script: job.task.script,
        no_agent: job.task.no_agent,
        context_from: job.task.context_from.into_iter().map(Into::into).collect(),
        workdir: job.task.workdir.map(|path| path.display().to_string()),
        failure_deliver: job.task.failure_deliver,
    }
}

fn firings(found: Result<Vec<Firing>, Error>) -> Reply<v1::JobFirings> {
    let firings = found.map_err(refusal)?.into_iter().map(firing).collect();
    Ok(Response::new(v1::JobFirings { firings }))
}

fn firing(firing: Firing) -> v1::JobFiring {
    v1::JobFiring {
        job_id: firing.job.into(),
        number: firing.number,
        started_at: firing.at.seconds(),
        ended_at: firing.ended_at.map(Time::seconds),
        status: firing.status.as_str().to_owned(),
        requested: firing.request.is_some(),
        run_id: firing.run.map(Into::into),
        error: firing.error,
        preview: hermes_core::preview(&firing.output),
    }
}
