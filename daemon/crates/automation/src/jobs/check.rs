//! Refuses a job that could not run, or that asks for more than its author has.

use hermes_agent::script;
use hermes_config::Snapshot;
use hermes_config::keys::agent::{MAX_COST_USD, MAX_TOTAL_TOKENS, MAX_TURNS};
use hermes_core::{ApprovalPolicy, Cost, Job, JobTask, Platform, Target};
use hermes_runs::{Error, Result, UserRuns};

use super::{Jobs, submission};
use crate::delivery::{check_ready, parse_targets};
use crate::unattended::withheld_toolsets;

/// Of its prompt, schema, files and all else together, as JSON.
const MAX_TASK_BYTES: usize = 256 << 10;
pub(super) const MAX_LISTED: usize = 32;

impl Jobs {
    /// What [`Jobs::import`] does not ask: an error if the job cannot run as it is, else warnings.
    pub async fn check_import(&self, job: &Job) -> Result<Vec<String>> {
        self.check(&Job { author: self.author.clone(), ..job.clone() }).await
    }

    /// Returns what will not go as the caller may expect.
    pub(super) async fn check(&self, job: &Job) -> Result<Vec<String>> {
        let (task, runs) = (&job.task, &self.engine.runs);
        check_form(task)?;
        let author = runs.as_user(runs.renew(&job.author.identity).await?);
        let snapshot = author.snapshot();
        if let (Some(workdir), Some(allowed)) = (&task.workdir, &self.workdirs)
            && !allowed.contains(workdir)
        {
            return Err(Error::invalid(
                "workdir",
                "can only be the directory that this run was given",
            ));
        }
        let outline = submission::outline(job, &job.author, task.prompt.clone(), &snapshot);
        let unusable_model = author.check_model(&outline)?.filter(|_| !task.no_agent);
        let withheld = withheld_toolsets(&author, &outline);
        author.check(outline).await.map_err(|error| match error {
            Error::Invalid { field: "cwd", code, problem } => {
                Error::Invalid { field: "workdir", code, problem }
            }
            error => error,
        })?;
        if let Some(name) = &task.script {
            let found = script::find(&snapshot, name).await;
            found.map_err(|error| Error::invalid("script", format!("cannot be used: {error}")))?;
        }
        let mut warnings = overruled(job, &snapshot);
        warnings
            .extend(withheld.iter().map(|it| format!("The job does not get the {it} toolset.")));
        warnings
            .extend(unusable_model.map(|why| format!("The job cannot call its model yet: {why}")));
        for (field, text) in
            [("deliver", Some(&task.deliver)), ("failure_deliver", task.failure_deliver.as_ref())]
        {
            let Some(text) = text.filter(|text| !text.is_empty()) else { continue };
            let targets = targets(&author, field, text).await?;
            if targets.is_empty() && text.to_lowercase().contains("origin") {
                warnings.push(
                    "Nothing can be delivered yet: no messenger has a home channel.".to_owned(),
                );
            }
            let unready = targets.iter().filter_map(|target| check_ready(&snapshot, target).err());
            warnings.extend(unready.map(|error| format!("Nothing can be delivered yet: {error}")));
        }
        if let Some(workdir) = task.workdir.clone() {
            let refusal = runs.agent().sandboxes().workspace_refusal(&snapshot, workdir).await;
            warnings.extend(refusal.map(|why| format!("The job cannot use its workdir: {why}")));
        }
        for name in &task.skills {
            if let Err(error) = runs.agent().skills().find(&snapshot, name).await {
                warnings.push(format!("The job runs without a skill until it is there: {error}"));
            }
        }
        Ok(warnings)
    }
}

fn check_form(task: &JobTask) -> Result<()> {
    if task.no_agent && task.script.is_none() {
        return Err(Error::invalid("no_agent", "needs a script"));
    }
    if !task.no_agent && task.prompt.trim().is_empty() && task.skills.is_empty() {
        return Err(Error::invalid("prompt", "is needed, unless the job has a skill or no_agent"));
    }
    for (field, is_set) in [
        ("verify", task.options.verify.is_some()),
        ("output_schema", task.options.output_schema.is_some()),
    ] {
        if task.no_agent && is_set {
            return Err(Error::invalid(
                field,
                "checks a model's answer, so it cannot go with no_agent",
            ));
        }
    }
    if task.skills.len() > MAX_LISTED {
        return Err(Error::invalid("skills", format!("has over {MAX_LISTED} names")));
    }
    if serde_json::to_string(task)?.len() > MAX_TASK_BYTES {
        let problem = format!("is over {} KiB, with its prompt and files", MAX_TASK_BYTES >> 10);
        return Err(Error::invalid("the job", problem));
    }
    Ok(())
}

async fn targets(author: &UserRuns, field: &'static str, text: &str) -> Result<Vec<Target>> {
    if text.split(',').count() > MAX_LISTED {
        return Err(Error::invalid(field, format!("has over {MAX_LISTED} targets")));
    }
    let targets = parse_targets(&author.snapshot(), text).await;
    let targets =
        targets.map_err(|error| Error::invalid(field, format!("cannot be used: {error}")))?;
    author.may_deliver(&targets).map(|()| targets)
}

/// What the job asks for and the settings, or its author's rights, do not allow.
fn overruled(job: &Job, snapshot: &Snapshot) -> Vec<String> {
    fn is_above<T: Ord + Copy>(asked: Option<T>, configured: Option<T>) -> bool {
        asked.is_some() && Platform::Cron.limit(asked, configured) != asked
    }
    let (task, options) = (&job.task, &job.task.options);
    let max_cost = snapshot.get(&MAX_COST_USD).and_then(Cost::from_dollars);
    let limits = [
        (MAX_TURNS.path(), is_above(task.max_turns, snapshot.get(&MAX_TURNS))),
        (
            MAX_TOTAL_TOKENS.path(),
            is_above(options.max_total_tokens, snapshot.get(&MAX_TOTAL_TOKENS)),
        ),
        (MAX_COST_USD.path(), is_above(options.max_cost, max_cost)),
    ];
    let lower = limits.into_iter().filter(|(_, holds)| *holds);
    let mut warnings: Vec<_> = lower
        .map(|(setting, _)| format!("{setting} is lower than the job's limit, and holds."))
        .collect();
    if job.author.approvals != ApprovalPolicy::Deny
        && submission::is_denied_cron_mode(&job.author, snapshot)
    {
        let remedy = match job.owner().is_owner() {
            true => format!("`hermesctl cron edit {} --adopt` changes that", job.id),
            false => "A key with the `approve` scope could".to_owned(),
        };
        warnings.push(format!(
            "approvals.cron_mode does not apply to the job, as its author could not run flagged \
             commands unasked. {remedy}."
        ));
    }
    warnings
}
