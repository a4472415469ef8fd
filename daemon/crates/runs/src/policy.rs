//! What a caller other than the socket may ask of a run.

use std::path::{Component, Path, PathBuf};

use hermes_config::Snapshot;
use hermes_core::{
    ApprovalPolicy, Credential, ModelChoice, Platform, Principal, RouteSource, Selection, SessionId,
};

use crate::{Error, Result, SessionChoice, Submission, UserRuns, Work};

impl UserRuns {
    /// Holds a submission to the rules of the API, whichever door it came through.
    pub(crate) async fn restrict(&self, submission: &mut Submission) -> Result<()> {
        if let SessionChoice::Named(id) | SessionChoice::Existing(id) = &mut submission.session {
            *id = SessionId::of(self.principal(), id).into();
        }
        if let Some(deliver) = &submission.deliver {
            self.may_deliver(&deliver.targets)?;
            self.may_deliver(deliver.failure_targets.as_deref().unwrap_or_default())?;
        }
        if self.identity.is_socket() {
            return Ok(());
        }
        if submission.platform.may_widen() {
            submission.platform = Platform::ApiServer;
        }
        // A secret that is asked for would be saved in the operator's .env.
        (submission.caller_env, submission.asks_for_secrets) = (None, false);
        if let Some(cwd) = submission.cwd.as_mut().filter(|_| !self.principal().is_owner()) {
            *cwd = in_workspace(&self.profile.snapshot(), self.principal(), cwd).await?;
        }
        match submission.approvals {
            ApprovalPolicy::SingleQuery => submission.approvals = ApprovalPolicy::Unattended,
            ApprovalPolicy::Yolo => {
                let problem = "skipping approvals (--yolo) is only for callers on hermesd's socket";
                return Err(Error::Forbidden {
                    code: "insufficient_scope",
                    problem: problem.into(),
                });
            }
            _ => {}
        }
        if matches!(submission.work, Work::Command { .. })
            && !self.agent.offers_toolset(&self.snapshot(), Platform::ApiServer, None, "terminal")
        {
            let problem = "a command needs the terminal toolset, which this caller lacks".into();
            return Err(Error::Forbidden { code: "toolset_disabled", problem });
        }
        Ok(())
    }

    /// A steer or an answer is a prompt under the run's policy, which may allow more than the
    /// caller's own.
    pub async fn may_steer(&self, run_id: &str) -> Result<()> {
        if matches!(self.identity.credential, Credential::Socket { .. } | Credential::ServerKey)
            || (self.store.accounts().has_submitted(&self.identity, run_id).await?
                && !self.has_other_rule(run_id).await?)
        {
            return Ok(());
        }
        let problem = "a key or token steers only the runs that it started".into();
        Err(Error::Forbidden { code: "not_submitter", problem })
    }

    /// All tokens of one user count as one submitter, though they may match different rules.
    async fn has_other_rule(&self, run_id: &str) -> Result<bool> {
        if !matches!(self.identity.credential, Credential::Token { .. }) {
            return Ok(false);
        }
        let spec = self.job_store().live_spec(self.principal(), run_id).await?;
        Ok(spec.and_then(|spec| spec.submitter).is_some_and(|submitter| {
            let (own, other) = (&self.identity.policy, &submitter.policy);
            (&own.toolsets, &own.models, &own.grants, &own.deliver)
                != (&other.toolsets, &other.models, &other.grants, &other.deliver)
        }))
    }
}

/// A user's `cwd`, in which `~` is their workspace. No link is followed, so that the answer says
/// nothing of what lies outside.
async fn in_workspace(snapshot: &Snapshot, user: &Principal, cwd: &Path) -> Result<PathBuf> {
    let mut directory = snapshot.workspace_of(user);
    let refused = || {
        let problem = "must be a directory in your workspace, which is `~`, and no link";
        Error::coded("cwd", "cwd_outside_workspace", problem)
    };
    let inside = cwd.strip_prefix("~").or(cwd.strip_prefix(&directory)).map_err(|_| refused())?;
    for part in inside.components() {
        let Component::Normal(name) = part else { return Err(refused()) };
        directory.push(name);
        if !tokio::fs::symlink_metadata(&directory).await.is_ok_and(|found| found.is_dir()) {
            return Err(refused());
        }
    }
    Ok(directory)
}

/// Refuses a model that the policy does not list. One that it does gets no fallback to another.
pub(crate) fn allowed_model(
    snapshot: &Snapshot,
    model: ModelChoice,
    selection: &Selection,
) -> Result<ModelChoice> {
    let Some(allowed) = snapshot.user().and_then(|user| user.policy.models.as_ref()) else {
        return Ok(model);
    };
    let alias = (selection.source == RouteSource::Global).then(|| snapshot.api_model_name());
    let names = [Some(&selection.runtime.model), model.route.as_ref(), alias.as_ref()];
    if names.into_iter().flatten().any(|name| allowed.contains(name)) {
        return Ok(ModelChoice { no_fallback: true, ..model });
    }
    let problem = format!(
        "this key may not use the model {:?}; ask for one of {}",
        selection.runtime.model,
        allowed.join(", ")
    );
    Err(Error::Forbidden { code: "model_not_allowed", problem })
}
