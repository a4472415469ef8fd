//! Looking at runs, and acting on live ones.

use std::str::FromStr;

use hermes_agent::ApprovalAnswer;
use hermes_secret::Secret;
use hermes_store::RunFilter;

use crate::live::LiveRun;
use crate::{Error, PendingApproval, Reason, Result, Run, Runs, ids};

/// Which runs to list, newest first.
#[derive(Clone, Debug)]
pub struct RunQuery {
    pub limit: u32,
    /// Only those that have not settled.
    pub live: bool,
    pub session_id: Option<String>,
}

/// A client's answer to an approval request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApprovalChoice {
    Once,
    Session,
    Always,
    Deny,
}

impl ApprovalChoice {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Once => "once",
            Self::Session => "session",
            Self::Always => "always",
            Self::Deny => "deny",
        }
    }

    /// A choice that the request does not offer counts as the widest that it does.
    pub(crate) fn within(self, approval: &PendingApproval) -> ApprovalAnswer {
        let offers = |choice: Self| approval.choices().contains(&choice.as_str());
        match self {
            Self::Deny => ApprovalAnswer::Deny,
            Self::Always if offers(Self::Always) => ApprovalAnswer::Always,
            Self::Always | Self::Session if offers(Self::Session) => ApprovalAnswer::Session,
            _ => ApprovalAnswer::Once,
        }
    }
}

impl FromStr for ApprovalChoice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_ascii_lowercase().as_str() {
            "once" | "approve" | "approved" | "allow" => Ok(Self::Once),
            "session" => Ok(Self::Session),
            "always" => Ok(Self::Always),
            "deny" => Ok(Self::Deny),
            _ => Err(Error::coded(
                "choice",
                "invalid_approval_choice",
                "must be once, session, always or deny",
            )),
        }
    }
}

impl Runs {
    pub async fn get(&self, run_id: &str) -> Result<Run> {
        if let Some(live) = self.registry.get(run_id) {
            return Ok(self.view(&live));
        }
        let id = run_id.to_owned();
        let record = self.store.read(move |db| db.run(&id)).await?;
        Run::from_record(record.ok_or_else(|| Error::RunNotFound(run_id.to_owned()))?)
    }

    /// The run whose id starts with `prefix`, with or without `run_`.
    pub async fn find(&self, prefix: &str) -> Result<Run> {
        let digits = prefix.strip_prefix(ids::RUN_PREFIX).unwrap_or(prefix);
        let start = format!("{}{digits}", ids::RUN_PREFIX);
        // Stopping a run must not depend on a database that is stuck or damaged.
        if let Some(live) = self.registry.get(&start) {
            return Ok(self.view(&live));
        }
        let matches = match digits {
            "" => Vec::new(),
            _ => self.store.read(move |db| db.run_ids_with_prefix(&start, 2)).await?,
        };
        let id = ids::only(matches, prefix, "run")?;
        self.get(&id.ok_or_else(|| Error::RunNotFound(prefix.to_owned()))?).await
    }

    pub async fn list(&self, query: RunQuery) -> Result<Vec<Run>> {
        let RunQuery { limit, live, session_id } = query;
        if live {
            let mut runs = self.live_runs();
            runs.retain(|run| session_id.as_ref().is_none_or(|id| *id == run.session_id));
            runs.truncate(limit as usize);
            return Ok(runs);
        }
        let filter = RunFilter { session_id, limit };
        let mut runs = Vec::new();
        for record in self.store.scan(move |db| db.runs(&filter)).await? {
            runs.push(match record.finished_at {
                Some(_) => Run::from_record(record)?,
                None => self.get(&record.id).await?,
            });
        }
        Ok(runs)
    }

    /// The runs that have not settled, newest first.
    pub fn live_runs(&self) -> Vec<Run> {
        let mut runs: Vec<Run> =
            self.registry.unsettled().iter().map(|live| self.view(live)).collect();
        runs.sort_by(|a, b| b.created_at.total_cmp(&a.created_at));
        runs
    }

    /// Asks a run to stop and returns it, `Stopping`, at once. One that has ended is left as it is.
    pub async fn stop(&self, run_id: &str) -> Result<Run> {
        match self.registry.get(run_id) {
            Some(live) => match live.stop(Reason::Stopped) {
                Some(run) => Ok(self.with_shutdown_time(run)),
                None => self.wait(run_id).await,
            },
            None => self.get(run_id).await,
        }
    }

    /// Returns the run once it has settled.
    pub async fn wait(&self, run_id: &str) -> Result<Run> {
        let Some(live) = self.registry.get(run_id) else { return self.get(run_id).await };
        live.log.ended().await;
        Ok(self.view(&live))
    }

    /// Queues text for the model to see after its next tool result. The run's state is checked
    /// before the text is.
    pub async fn steer(&self, run_id: &str, text: &str) -> Result<()> {
        match self.registry.get(run_id) {
            Some(live) => live.steer(text.trim()),
            None => Err(Error::NotAcceptingSteer(self.get(run_id).await?.status)),
        }
    }

    /// Answers the named request, else the oldest, or with `all` every one. Returns their ids.
    pub async fn approve(
        &self,
        run_id: &str,
        choice: ApprovalChoice,
        request_id: Option<&str>,
        all: bool,
    ) -> Result<Vec<String>> {
        match self.registry.get(run_id) {
            Some(live) => live.approve(choice, request_id, all),
            None => self.get(run_id).await.and(Err(Error::ApprovalNotActive)),
        }
    }

    /// Hands the agent a secret that it asked for, or `None` to skip it. No event holds the value.
    pub async fn answer_secret(
        &self,
        run_id: &str,
        request_id: &str,
        secret: Option<Secret>,
    ) -> Result<()> {
        match self.registry.get(run_id) {
            Some(live) => live.answer_secret(request_id, secret),
            None => self.get(run_id).await.and(Err(Error::ApprovalNotActive)),
        }
    }

    pub(crate) fn view(&self, live: &LiveRun) -> Run {
        self.with_shutdown_time(live.view())
    }

    fn with_shutdown_time(&self, mut run: Run) -> Run {
        if run.ending.is_none() {
            run.shutdown_requested_at = self.shared.draining_since();
        }
        run
    }
}
