//! Jobs: when each fires next, how it last went, and whether its result arrived.

use askama::Template;
use axum::extract::{Path, Query};
use hermes_automation::jobs::{Jobs, Listing, zone_name, zone_of};
use hermes_core::{
    Delivery, DeliveryState, Firing, FiringStatus, Job, JobId, JobState, Principal, RunId, Scope,
    preview,
};
use serde::Deserialize;

use super::{Choice, choices};
use crate::console::format::{self, Badge, Moment, Tone, sentence, visible};
use crate::console::reply::{Done, Result};
use crate::console::viewer::{Page, Refresh, Section, Viewer};

const MOST_JOBS: usize = 100;
const MOST_FIRINGS: u32 = 30;
const MOST_DELIVERIES: u32 = 10;
const FAILING: &str = "failing";

struct JobRow {
    id: JobId,
    name: String,
    /// Unless it is the viewer's.
    user: Option<Principal>,
    schedule: String,
    state: Badge,
    next: Option<Moment>,
    last: Option<FiringRow>,
    deliver: String,
    /// Of its last firing, and of that one's delivery.
    problems: Vec<String>,
    may_run: bool,
    /// `pause` or `resume`, with its label.
    switch: Option<(&'static str, &'static str)>,
}

impl JobRow {
    fn new(viewer: &Viewer, job: &Job, delivery_error: Option<String>) -> Self {
        let (state, switch) = match job.state() {
            JobState::Scheduled => (Badge(Tone::Good, "Scheduled"), Some(("pause", "Pause"))),
            JobState::Paused => (Badge(Tone::Attention, "Paused"), Some(("resume", "Resume"))),
            JobState::Completed => (Badge(Tone::Plain, "Finished"), None),
        };
        let failure = job.last.as_ref().and_then(|last| last.error.clone());
        let problems =
            failure.into_iter().chain(delivery_error.map(|it| format!("Not delivered: {it}")));
        Self {
            id: job.id.clone(),
            name: visible(&job.name).into_owned(),
            user: Some(job.owner().clone()).filter(|it| *it != viewer.runs.identity().principal),
            schedule: job.schedule.to_string(),
            state: if job.current.is_some() { Badge(Tone::Busy, "Running") } else { state },
            next: job.next_run().map(Moment::Relative),
            last: job.last.as_ref().map(FiringRow::from),
            deliver: job.task.deliver.replace(',', ", "),
            problems: problems.map(|it| sentence(&visible(&it))).collect(),
            may_run: viewer.has(Scope::Run),
            switch,
        }
    }
}

struct FiringRow {
    number: u64,
    run: Option<RunId>,
    status: Badge,
    at: Moment,
    took: String,
    origin: &'static str,
    /// The start of its error, or else of its answer.
    result: String,
}

impl From<&Firing> for FiringRow {
    fn from(firing: &Firing) -> Self {
        let took = firing.ended_at.map(|end| format::duration(end.since(firing.at).as_secs_f64()));
        Self {
            number: firing.number,
            run: firing.run.clone(),
            status: match firing.status {
                FiringStatus::Running => Badge(Tone::Busy, "Running"),
                FiringStatus::Completed => Badge(Tone::Good, "Completed"),
                FiringStatus::Failed => Badge(Tone::Bad, "Failed"),
                FiringStatus::Missed => Badge(Tone::Attention, "Missed"),
            },
            at: Moment::Relative(firing.at),
            took: took.unwrap_or_default(),
            origin: if firing.request.is_some() { "on request" } else { "on schedule" },
            result: visible(&preview(firing.error.as_ref().unwrap_or(&firing.output))).into_owned(),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Filters {
    q: String,
    /// A [`JobState`], or [`FAILING`].
    state: String,
}

#[derive(Template)]
#[template(path = "jobs.html")]
struct JobList {
    filters: Filters,
    states: Vec<Choice>,
    has_any: bool,
    /// Why some or all jobs do not fire.
    warnings: Vec<String>,
    jobs: Vec<JobRow>,
    left_out: usize,
}

pub async fn page(viewer: Viewer, Query(filters): Query<Filters>) -> Result {
    let jobs = Jobs::of(&viewer.runs);
    let Listing { jobs: mut found, damaged } = jobs.list(true).await?;
    let mut errors = jobs.delivery_errors(&found).await?;
    let (has_any, text) = (!found.is_empty(), filters.q.trim().to_lowercase());
    found.retain(|job| match filters.state.as_str() {
        "" => true,
        FAILING => {
            errors.contains_key(&job.id) || job.last.as_ref().is_some_and(|it| it.error.is_some())
        }
        state => job.state().as_str() == state,
    });
    found.retain(|job| job.name.to_lowercase().contains(&text) || job.id.as_str() == text);
    // By name, so that no row moves when its job fires or is paused.
    found.sort_by_cached_key(|job| job.name.to_lowercase());
    let row = |job: &Job| JobRow::new(&viewer, job, errors.remove(&job.id));
    let states = [
        (FAILING, "Failing"),
        ("scheduled", "Scheduled"),
        ("paused", "Paused"),
        ("completed", "Finished"),
    ];
    let list = JobList {
        states: choices(states, &filters.state),
        filters,
        has_any,
        warnings: jobs.problem().iter().chain(&damaged).map(|it| sentence(it)).collect(),
        jobs: found.iter().take(MOST_JOBS).map(row).collect(),
        left_out: found.len().saturating_sub(MOST_JOBS),
    };
    viewer.show(Page { refresh: Refresh::every(3), ..Page::of(Section::Jobs) }, &list)
}

#[derive(Template)]
#[template(path = "job.html")]
struct JobPage {
    job: JobRow,
    prompt: String,
    /// Each with its label.
    facts: Vec<(&'static str, String)>,
    firings: Vec<FiringRow>,
    deliveries: Vec<DeliveryRow>,
}

struct DeliveryRow {
    target: String,
    state: Badge,
    at: Moment,
    error: Option<String>,
}

impl From<Delivery> for DeliveryRow {
    fn from(delivery: Delivery) -> Self {
        Self {
            target: delivery.target,
            state: match delivery.state {
                DeliveryState::Waiting => Badge(Tone::Attention, "Waiting"),
                DeliveryState::Delivered => Badge(Tone::Good, "Delivered"),
                DeliveryState::Failed => Badge(Tone::Bad, "Failed"),
            },
            at: Moment::Relative(delivery.created_at),
            error: delivery.error,
        }
    }
}

pub async fn job(viewer: Viewer, Path(id): Path<String>) -> Result {
    let (jobs, snapshot) = (Jobs::of(&viewer.runs), viewer.runs.snapshot());
    let job = jobs.get(&id).await?;
    let masker = viewer.runs.masker_of(job.owner()).await?;
    let history = jobs.history(Some(&job.id), MOST_FIRINGS).await?;
    let deliveries = jobs.deliveries(&job, MOST_DELIVERIES).await?;
    let error = jobs.delivery_errors(std::slice::from_ref(&job)).await?.remove(&job.id);
    let current = job.current.iter().filter(|it| history.iter().all(|old| old.number != it.number));
    let task = &job.task;
    let facts = [
        ("Time zone", Some(zone_name(&zone_of(&job, &snapshot)).to_owned())),
        ("Repeats", job.repeat.times.map(|_| job.repeat.to_string())),
        ("Paused because", job.paused.as_ref().and_then(|pause| pause.reason.clone())),
        ("Script", task.script.clone()),
        ("Skills", Some(task.skills.join(", "))),
        ("Model", task.model.clone()),
        ("Directory", task.workdir.as_ref().map(|path| path.display().to_string())),
        ("Results to", Some(task.deliver.clone())),
        ("Failures to", task.failure_deliver.clone()),
        ("Job", Some(job.id.to_string())),
    ];
    let given = |(label, fact): (&'static str, Option<String>)| {
        Some((label, fact.filter(|fact| !fact.is_empty())?))
    };
    let content = JobPage {
        job: JobRow::new(&viewer, &job, error),
        prompt: visible(&masker.mask(&task.prompt)).into_owned(),
        facts: facts.into_iter().filter_map(given).collect(),
        firings: current.chain(&history).map(FiringRow::from).collect(),
        deliveries: deliveries.into_iter().map(DeliveryRow::from).collect(),
    };
    let (title, refresh) = (content.job.name.clone(), Refresh::every(3));
    viewer.show(Page { title, refresh, ..Page::of(Section::Jobs) }, &content)
}

pub async fn pause(viewer: Viewer, Path(id): Path<String>) -> Result<Done> {
    let job = Jobs::of(&viewer.runs).pause(&id, None).await?;
    Ok(Done::notice(format!("Paused {}.", job.name)))
}

pub async fn resume(viewer: Viewer, Path(id): Path<String>) -> Result<Done> {
    let job = Jobs::of(&viewer.runs).resume(&id).await?;
    Ok(Done::notice(format!("Resumed {}.", job.name)))
}

pub async fn run_now(viewer: Viewer, Path(id): Path<String>) -> Result<Done> {
    let job = Jobs::of(&viewer.runs).run_now(&id, None).await?;
    Ok(Done::notice(format!("{} is about to run.", job.name)))
}
