//! Child runs: what they take from their parent, their model, and how they end with it.

use std::sync::Arc;
use std::time::Duration;

use hermes_config::Snapshot;
use hermes_config::keys::delegation as keys;
use hermes_core::{
    Action, ApprovalChoice, AuditEntry, CallState, Child, NewChild, Parent, Part, Principal,
    Reason, Run, RunId, RunSpec, Selection, SessionId, Status, Task, Time, Turn, WorkKind,
};
use hermes_model::Choice;
use hermes_store::{Admission, Limits, Origin, RunFilter, RunSet, SUBAGENT_SOURCE, Session};

use crate::live::{Family, LiveRun};
use crate::registry::Unstored;
use crate::{Error, Result, Runs, SignalError, UserRuns, ids, selection};

/// How long a run that is ending waits for the children that it has stopped.
const CHILDREN_GRACE: Duration = Duration::from_secs(60);
/// No call has more children.
const MOST_CHILDREN: u32 = 100;

/// The part of a run's spec that its children take over. It has no prompt.
pub(crate) fn template(spec: &RunSpec) -> RunSpec {
    let mut turn = Turn::default();
    if let Task::Turn(own) = &spec.task {
        (turn.model, turn.toolsets) = (own.model.clone(), own.toolsets.clone());
    }
    RunSpec {
        task: Task::Turn(Box::new(turn)),
        platform: spec.platform,
        session_key: spec.session_key.clone(),
        cwd: None,
        approvals: spec.approvals,
        asks_for_secrets: spec.asks_for_secrets,
        submitter: spec.submitter.clone(),
        trace: spec.trace,
        deliver: None,
        parent: None,
    }
}

/// The model of a child whose parent asked for `inherited`.
pub(crate) fn child_model(snapshot: &Snapshot, inherited: Choice) -> Choice {
    let given = |key| {
        let value: Option<String> = snapshot.get(key);
        value.map(|it| it.trim().to_owned()).filter(|it| !it.is_empty() && it != "auto")
    };
    let (model, provider, base_url) =
        (given(&keys::MODEL), given(&keys::PROVIDER), given(&keys::BASE_URL));
    let effort = snapshot.get(&keys::REASONING_EFFORT).map(|effort| effort.as_str().to_owned());
    let own = Choice { reasoning_effort: effort.or(inherited.reasoning_effort), ..inherited };
    let allowed = snapshot.user().and_then(|user| user.policy.models.as_ref());
    if allowed.is_some_and(|allowed| !model.as_ref().is_some_and(|it| allowed.contains(it))) {
        return own;
    }
    if provider.is_none() && base_url.is_none() {
        return Choice { model: model.or(own.model), ..own };
    }
    // The parent's key is not for another endpoint.
    let api_key = snapshot.get(&keys::API_KEY).filter(|key| !key.expose().is_empty());
    let api_mode = snapshot.get(&keys::API_MODE);
    Choice { model, provider, base_url, api_key, api_mode, ..own }
}

impl Family for Runs {
    fn plan(
        &self,
        parent: &LiveRun,
        template: &RunSpec,
        children: Vec<NewChild>,
    ) -> Result<Vec<(Child, Admission)>> {
        let (count, snapshot, lease) =
            (children.len() as u32, parent.settings().now(), &parent.lease);
        let Task::Turn(inherited) = &template.task else { return Ok(Vec::new()) };
        // A model that cannot be used fails each child, which then says why.
        let choice = selection::with_credentials(&snapshot, &inherited.model).unwrap_or_default();
        let route = self.agent.models().resolve(&snapshot, &child_model(&snapshot, choice));
        let runtime = route.map(|route| route.runtime()).unwrap_or_default();
        let actor = template.submitter.as_ref().map(|it| it.actor()).unwrap_or_default();

        let plan = |(new, index): (NewChild, u32)| {
            let (id, created_at) = (ids::run_id()?, Time::now());
            let name = id.replacen(ids::RUN_PREFIX, "subagent_", 1);
            let session = Session {
                key: template.session_key.clone(),
                parent_id: Some(lease.session.clone()),
                last_run_id: Some(id.clone()),
                hidden: true,
                ..Session::new(SessionId::of(&lease.owner, &name), SUBAGENT_SOURCE)
            };
            let child = Child {
                run_id: id.clone(),
                session_id: session.id.clone(),
                call_id: new.parent.call_id.clone(),
                goal: new.goal.clone(),
                index,
                count,
                depth: new.parent.depth,
                model: runtime.model.clone(),
                is_orchestrator: new.parent.tools.iter().any(|name| name == "delegate_task"),
            };
            let audit = AuditEntry::new(actor.clone(), Action::RunSubmit, id.as_str())
                .with("session", &session.id)
                .with("parent", &lease.run);
            let run = Run {
                id,
                session_id: session.id.clone(),
                status: Status::Queued,
                kind: WorkKind::Prompt,
                on_restart: parent.on_restart,
                source: SUBAGENT_SOURCE.to_owned(),
                preview: new.goal,
                selection: Selection { runtime: runtime.clone(), ..Selection::default() },
                created_at,
                updated_at: created_at,
                last_event: None,
                approval: None,
                question: None,
                parent: Some(lease.run.clone()),
                shutdown_requested_at: None,
                ending: None,
            };
            let turn = Turn {
                input: vec![Part::Text(new.input)],
                instructions: Some(new.instructions),
                max_turns: new.max_turns,
                options: new.options,
                ..Turn::clone(inherited)
            };
            let trace = Some(self.trace_below(template.trace, &new.parent));
            let (task, parent) = (Task::Turn(Box::new(turn)), Some(new.parent));
            let admission = Admission {
                run,
                spec: RunSpec { task, parent, trace, ..template.clone() },
                budget: new.timeout,
                session,
                origin: Origin::New,
                key: None,
                response: None,
                limits: Limits::default(),
                stays: true,
                sync: false,
                audit: Some(audit),
            };
            Ok((child, admission))
        };
        children.into_iter().zip(0..).map(plan).collect()
    }

    fn wake(&self) {
        self.reschedule();
    }
}

impl Runs {
    /// A child works under its parent's caller's environment, and on that caller's machine.
    pub(crate) fn unstored_of(&self, run: &Run) -> Unstored {
        let own = self.registry.unstored(&run.id);
        let Some(parent) = &run.parent else { return own };
        let inherited = Unstored { settings: self.registry.unstored(parent).settings, ..own };
        self.registry.keep(&run.id, inherited.clone());
        inherited
    }

    /// Whether the run above a child was told to stop, and had no time to pass that on.
    pub(crate) async fn is_abandoned(&self, owner: &Principal, parent: &Parent) -> Result<bool> {
        for id in [&parent.run_id, &parent.top_run] {
            let status = self.store.run(owner, id).await?.map(|run| run.status);
            if status.is_none_or(|status| status == Status::Stopping || status.is_terminal()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Stops the children of a run that is ending, and waits, so that its receipt has theirs.
    pub(crate) async fn end_children(self: &Arc<Self>, live: &LiveRun) {
        let is_delegating = matches!(live.stored_state().call, CallState::Delegating { .. });
        if !is_delegating && !live.has_children() {
            return;
        }
        let reason = if self.halt.is_cancelled() { Reason::Shutdown } else { Reason::Stopped };
        let set = RunSet::ChildrenOf(live.lease.run.clone());
        let end = async {
            let stopped = self.stop_set(set, reason, None).await?;
            let logs: Vec<_> = stopped.iter().map(|id| self.logs.of(id)).collect();
            // At shutdown there is no scheduler to do it.
            self.claim().await?;
            for (id, log) in stopped.iter().zip(logs) {
                let run = self.store.run(&live.lease.owner, id).await?;
                if run.is_some_and(|run| !run.status.is_terminal()) {
                    log.until_ended().await;
                }
            }
            Ok::<(), Error>(())
        };
        match tokio::time::timeout(CHILDREN_GRACE, end).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => {
                tracing::error!("the run's children may not have been stopped: {error}")
            }
            Err(_) => tracing::warn!("the run ends before its children, which are stopping"),
        }
    }
}

impl UserRuns {
    /// As [`Self::approve`], for the requests of the run's descendants.
    pub(crate) async fn approve_below(
        &self,
        run_id: &str,
        choice: ApprovalChoice,
        request_id: Option<&str>,
        all: bool,
    ) -> Result<Vec<String>> {
        let (owner, mut asking) = (self.owner_of(run_id).await?, Vec::new());
        let mut parents = vec![RunId::from(run_id)];
        while let Some(parent) = parents.pop() {
            let parent = Some(parent);
            let filter =
                RunFilter { parent, live: true, limit: MOST_CHILDREN, ..Default::default() };
            for child in self.store.runs(&owner, filter).await? {
                match child.approval {
                    Some(approval) if approval.asked_by.is_some() => parents.push(child.id),
                    Some(approval) => asking.push((approval.requested_at, child.id)),
                    None => {}
                }
            }
        }
        asking.sort();
        let mut settled = Vec::new();
        for (_, child) in asking {
            match self.approve_own(&child, choice, request_id, all).await {
                Ok(ids) if all => settled.extend(ids),
                Err(Error::Signal(_)) => {}
                outcome => return outcome,
            }
        }
        if settled.is_empty() { Err(SignalError::NotPending.into()) } else { Ok(settled) }
    }
}
