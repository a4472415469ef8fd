//! Which of its user's jobs a run or a key may fire, change or remove.

use std::path::Path;

use hermes_config::{Snapshot, keys};
use hermes_core::{Author, Identity, Job, Platform, ToolLimit};
use hermes_runs::{Error, ErrorKind, Result};
use hermes_tools::toolbox::Selection;

use super::Jobs;
use super::submission::{is_denied_cron_mode, lowest, renewed};

impl Jobs {
    /// Fails if the job has a right that the caller lacks.
    pub(super) async fn check_reach(&self, job: &Job) -> Result<()> {
        let Author { identity, run, tools: Some(limit), .. } = &self.author else { return Ok(()) };
        let is_authors_key = identity.credential == job.author.identity.credential;
        if run.is_none() && (self.sees_all || !identity.is_restricted() || is_authors_key) {
            return Ok(());
        }
        let author = match self.user.renew(&job.author.identity).await {
            Ok(present) => renewed(&job.author, &present),
            // The job of a key that has ended has no rights left.
            Err(error) if error.kind() == ErrorKind::Forbidden => return Ok(()),
            Err(error) => return Err(error),
        };
        let Some(right) = self.lacked_right(limit, job, &author) else { return Ok(()) };
        let problem = format!(
            "the job {} has {right}, which this caller lacks; its author can do that, or the \
             operator with `hermesctl cron`",
            job.id
        );
        Err(Error::Forbidden { code: "job_out_of_reach", problem })
    }

    fn lacked_right(&self, limit: &ToolLimit, job: &Job, author: &Author) -> Option<String> {
        let (own, task, snapshot) = (&self.author, &job.task, self.user.snapshot());
        let selection = Selection::new(&snapshot, limit.platform, limit.toolsets.as_deref());
        let held = self.enabled(&selection.within(&snapshot, limit.within.as_deref()), &snapshot);
        if let Some(name) = self.toolsets(job, author).iter().find(|it| !held.contains(it)) {
            return Some(format!("the {name} toolset"));
        }
        let options = &task.options;
        let tokens = lowest(options.max_total_tokens, author.max_total_tokens);
        let has_higher_limit = is_above(lowest(task.max_turns, author.max_turns), own.max_turns)
            || is_above(tokens, own.max_total_tokens)
            || is_above(lowest(options.max_cost, author.max_cost), own.max_cost);
        let runs_flagged = !task.denies_flagged && !is_denied_cron_mode(author, &snapshot);
        let rights = [
            ("a wider policy", !covers(&own.identity, &author.identity)),
            ("a higher limit on turns, tokens or cost", has_higher_limit),
            ("approvals.cron_mode", runs_flagged && is_denied_cron_mode(own, &snapshot)),
            ("another directory", !self.reaches_directory(job, &snapshot)),
        ];
        rights.into_iter().find(|(_, is_lacked)| *is_lacked).map(|(right, _)| right.to_owned())
    }

    /// Those of its runs, and those that its script, check and skills stand for.
    fn toolsets(&self, job: &Job, author: &Author) -> Vec<String> {
        let (task, snapshot) = (&job.task, self.user.as_user(author.identity.clone()).snapshot());
        let selection = Selection::new(&snapshot, Platform::Cron, task.toolsets.as_deref());
        let mut names =
            self.enabled(&selection.within(&snapshot, author.tools.as_ref()), &snapshot);
        let runs_commands = task.script.is_some() || task.options.verify.is_some();
        names.extend(runs_commands.then(|| "terminal".to_owned()));
        names.extend((!task.skills.is_empty()).then(|| "skills".to_owned()));
        names
    }

    fn enabled(&self, selection: &Selection, snapshot: &Snapshot) -> Vec<String> {
        let toolsets = self.user.agent().toolsets_of(selection, snapshot).into_iter();
        toolsets.filter(|it| it.enabled).map(|it| it.name).collect()
    }

    fn reaches_directory(&self, job: &Job, snapshot: &Snapshot) -> bool {
        match &job.task.workdir {
            Some(workdir) => self.workdirs.as_ref().is_none_or(|all| all.contains(workdir)),
            None => {
                let usual = snapshot.get(&keys::terminal::CWD);
                usual == "." || self.own_workdir.as_deref().is_none_or(|it| it == Path::new(&usual))
            }
        }
    }
}

/// `None` is no limit.
fn is_above<T: Ord>(limit: Option<T>, own: Option<T>) -> bool {
    own.is_some_and(|own| limit.is_none_or(|limit| limit > own))
}

/// Whether `own` may use all the variables, models, chats and money that `other` may.
fn covers(own: &Identity, other: &Identity) -> bool {
    if !own.is_restricted() || own.credential == other.credential {
        return true;
    }
    let has_all = |held: &[String], used: &[String]| used.iter().all(|it| held.contains(it));
    let (held, used) = (&own.policy, &other.policy);
    let has_models = match (&held.models, &used.models) {
        (Some(held), Some(used)) => has_all(held, used),
        (held, _) => held.is_none(),
    };
    other.is_restricted()
        && has_models
        && has_all(&held.grants, &used.grants)
        && has_all(&held.deliver, &used.deliver)
        && (held.budget.is_none() || held.budget == used.budget)
}
