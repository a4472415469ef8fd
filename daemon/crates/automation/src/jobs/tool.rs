//! `cronjob`: the model's way to its user's jobs. What it writes has no more rights than its run.

use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_core::{Author, Identity, Job, JobState, Task, ToolLimit, ToolSpec};
use hermes_runs::{Prompt, Runs};
use hermes_tools::text::one_line;
use hermes_tools::toolbox::CRONJOB;
use hermes_tools::{Tool, ToolContext, ToolError, ToolOutput, arguments, parse_args};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{JobChange, Jobs, Saved, iso_time, zone_of};

const DESCRIPTION: &str = "Manage scheduled jobs. A job runs later in a new session, with no memory of \
this one and nobody to ask, so its prompt must be complete in itself. Its final answer is saved, and \
sent to `deliver`. List jobs to find an id. Tell the user when a new job fires, and any warning.";
const MOST_LISTED: usize = 100;
const PREVIEW_CHARS: usize = 100;

pub(super) struct CronJob {
    runs: Weak<Runs>,
    /// Made at its first use, as most profiles never offer the tool.
    spec: OnceLock<ToolSpec>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Action {
    Create,
    List,
    Update,
    Pause,
    Resume,
    Remove,
    Run,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    action: Action,
    /// An id or a name
    job_id: Option<String>,
    /// Once: `30m` or an ISO time. Repeating: `every 2h`, `weekdays at 9am` or `0 9 * * MON`
    schedule: Option<String>,
    prompt: Option<String>,
    name: Option<String>,
    /// How often it fires in all; by default for ever
    repeat: Option<i64>,
    /// `local` (only saved; the default), or home channels: telegram, discord, slack, matrix
    deliver: Option<String>,
    /// Loaded before the prompt
    skills: Option<Vec<String>>,
    /// A file in the Hermes home's scripts/, run first. Its output joins the prompt; with none, the job does nothing
    script: Option<String>,
    /// The script's output is the result, and no model is called
    no_agent: Option<bool>,
    /// Jobs whose newest result comes before the prompt; `self` is this one
    context_from: Option<Vec<String>>,
    enabled_toolsets: Option<Vec<String>>,
    /// An absolute path
    workdir: Option<String>,
    /// An IANA name, if not the user's usual one
    timezone: Option<String>,
    #[schemars(skip)]
    skill: Option<String>,
    #[schemars(skip)]
    failure_deliver: Option<String>,
    #[schemars(skip)]
    paused: Option<bool>,
    #[schemars(skip)]
    #[serde(alias = "reason")]
    paused_reason: Option<String>,
    #[schemars(skip)]
    model: Option<Value>,
    #[schemars(skip)]
    attach_to_session: Option<bool>,
}

/// A job as the model reads it.
#[derive(Serialize)]
struct Shown<'a> {
    job_id: &'a str,
    name: &'a str,
    prompt_preview: String,
    schedule: String,
    repeat: String,
    deliver: &'a str,
    skills: &'a [String],
    script: Option<&'a str>,
    enabled: bool,
    state: &'static str,
    paused_reason: Option<&'a str>,
    next_run_at: Option<String>,
    last_run_at: Option<String>,
    last_status: Option<&'static str>,
    last_error: Option<&'a str>,
}

impl<'a> Shown<'a> {
    fn of(job: &'a Job, snapshot: &Snapshot) -> Self {
        let (task, last, zone) = (&job.task, job.last.as_ref(), zone_of(job, snapshot));
        Self {
            job_id: &job.id,
            name: &job.name,
            prompt_preview: one_line(&task.prompt, PREVIEW_CHARS),
            schedule: job.schedule.to_string(),
            repeat: job.repeat.to_string(),
            deliver: task.shown_deliver(),
            skills: &task.skills,
            script: task.script.as_deref(),
            enabled: job.state() == JobState::Scheduled,
            state: job.state().as_str(),
            paused_reason: job.paused.as_ref().and_then(|pause| pause.reason.as_deref()),
            next_run_at: job.next_run().map(|time| iso_time(time, &zone)),
            last_run_at: last.map(|last| iso_time(last.at, &zone)),
            last_status: last.map(|last| last.status.as_last_status()),
            last_error: last.and_then(|last| last.error.as_deref()),
        }
    }
}

impl Args {
    fn into_change(self) -> Result<JobChange, ToolError> {
        if self.model.is_some() {
            return Err(ToolError::new(
                "only the user can choose a job's model: `hermesctl cron edit`",
            ));
        }
        if self.attach_to_session == Some(true) {
            return Err(ToolError::new("attach_to_session is not supported; leave it out"));
        }
        // Models fill parameters that they do not mean to use with blanks.
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let has_no_toolsets = self.enabled_toolsets.as_ref().is_some_and(Vec::is_empty);
        Ok(JobChange {
            name: given(self.name),
            schedule: given(self.schedule),
            timezone: self.timezone,
            repeat: self.repeat.map(|times| u64::try_from(times).unwrap_or_default()),
            paused: self.paused,
            paused_reason: self.paused_reason,
            prompt: given(self.prompt),
            skills: self.skills.or(self.skill.map(|skill| vec![skill])),
            script: self.script,
            no_agent: self.no_agent,
            context_from: self.context_from,
            workdir: self.workdir,
            deliver: given(self.deliver),
            failure_deliver: self.failure_deliver,
            run: Prompt {
                toolsets: self.enabled_toolsets.filter(|_| !has_no_toolsets),
                ..Prompt::default()
            },
            clear: Vec::from_iter(has_no_toolsets.then(|| "toolsets".to_owned())),
            ..JobChange::default()
        })
    }
}

impl CronJob {
    pub fn new(runs: &Arc<Runs>) -> Self {
        Self { runs: Arc::downgrade(runs), spec: OnceLock::new() }
    }

    /// The jobs of the run's user, with the run as the author of what is written.
    async fn jobs(&self, cx: &ToolContext) -> Result<Jobs, ToolError> {
        let ended = || ToolError::new("the run has ended");
        let runs = self.runs.upgrade().ok_or_else(ended)?;
        let spec = runs.job_store().live_spec(&cx.scope.owner, &cx.scope.run_id).await?;
        let spec = spec.ok_or_else(ended)?;
        let Task::Turn(turn) = spec.task else { return Err(ended()) };
        let identity = spec.submitter.unwrap_or_else(Identity::server_key);
        let author = Author {
            identity: identity.clone(),
            tools: Some(ToolLimit {
                platform: spec.platform,
                toolsets: turn.toolsets,
                within: turn.within.map(Box::new),
            }),
            approvals: spec.approvals,
            run: Some(cx.scope.run_id.clone()),
            session_key: spec.session_key,
            max_turns: turn.max_turns,
            max_total_tokens: turn.options.max_total_tokens,
            max_cost: turn.options.max_cost,
        };
        // A run's directory is what its wall or its container lets it write.
        let (snapshot, context) = (cx.snapshot(), cx.sandbox_context().await?);
        let workspace = cx.sandbox.workspace(&snapshot);
        let is_confined = workspace.is_some() || !cx.sandbox.is_local(&context);
        // A workspace in the home is the session's alone or a user's, and a job gets its like.
        let lasting = workspace.clone().filter(|it| !it.starts_with(snapshot.home()));
        let own_workdir = lasting.or_else(|| spec.cwd.clone());
        let own_workdir = own_workdir.filter(|_| is_confined && snapshot.tenant().is_none());
        let workdirs = is_confined.then(|| spec.cwd.into_iter().chain(workspace).collect());
        Ok(Jobs {
            author,
            sees_all: false,
            workdirs,
            own_workdir,
            ..Jobs::of(&runs.as_user(identity))
        })
    }
}

#[async_trait]
impl Tool for CronJob {
    fn spec(&self) -> &ToolSpec {
        self.spec.get_or_init(|| arguments::spec::<Args>(CRONJOB, DESCRIPTION))
    }

    fn toolset(&self) -> &str {
        CRONJOB
    }

    fn read_only(&self, args: &Value) -> bool {
        args["action"] == "list"
    }

    /// A job's commands would run on the daemon's machine, which such a run cannot reach.
    fn available(&self, snapshot: &Snapshot) -> bool {
        snapshot.caller_machine().is_none()
    }

    fn preview(&self, args: &Value) -> String {
        let parts = ["action", "job_id", "name", "schedule"].map(|name| args[name].as_str());
        parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let (args, jobs, snapshot) =
            (parse_args::<Args>(args)?, self.jobs(cx).await?, cx.snapshot());
        if !matches!(args.action, Action::List)
            && !hermes_agent::confines_alike(&snapshot, &jobs.user.snapshot())
        {
            return Err(ToolError::new(
                "a job would not run in this chat's sandbox, which its caller chose with a flag \
                 or a variable such as TERMINAL_ENV; the user can put that setting in config.yaml, \
                 or use `hermesctl cron`",
            ));
        }
        let name = args.job_id.clone().ok_or_else(|| ToolError::new("this action needs job_id"));
        let one = |job: Job| json!({"success": true, "job": Shown::of(&job, &snapshot)});
        let saved = |Saved { job, message, warnings }| {
            let job = Shown::of(&job, &snapshot);
            json!({
                "success": true, "job_id": job.job_id, "next_run_at": job.next_run_at,
                "message": message, "warnings": warnings, "job": job,
            })
        };
        Ok(ToolOutput::ok(match args.action {
            Action::Create => saved(jobs.create(&args.into_change()?).await?),
            Action::Update => saved(jobs.edit(&name?, &args.into_change()?).await?),
            Action::Pause => one(jobs.pause(&name?, args.paused_reason).await?),
            Action::Resume => one(jobs.resume(&name?).await?),
            Action::Run => one(jobs.run_now(&name?, args.prompt).await?),
            Action::Remove => {
                let (id, job) = jobs.remove(&name?).await?;
                let (name, schedule) = job.map(|job| (job.name, job.schedule.to_string())).unzip();
                json!({"success": true, "removed_job": {"id": id, "name": name, "schedule": schedule}})
            }
            Action::List => {
                let all = jobs.list(true).await?.jobs;
                let newest = &all[all.len().saturating_sub(MOST_LISTED)..];
                let shown: Vec<_> = newest.iter().map(|job| Shown::of(job, &snapshot)).collect();
                json!({"success": true, "count": all.len(), "jobs": shown})
            }
        }))
    }
}
