//! What the agent asks of a live run: to store a step, to spend, and to wait for a person.

use std::time::Duration;

use async_trait::async_trait;
use hermes_agent::Host;
use hermes_config::keys;
use hermes_core::{
    Actor, AgentEvent, ApprovalAnswer, ApprovalRequest, CallState, Child, ChildReport, EventKind,
    HookEvent, HookPayload, Identity, MessageId, OnRestart, PendingApproval, PendingQuestion,
    QuestionAnswer, SecretRequest, Signal, Spend, Step, Tally, Time,
};
use hermes_secret::Secret;
use hermes_store::{Account, Commit, Limit, Phase, StoreError};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::{LiveRun, Stage};
use crate::ids;

/// How long a run waits for an approval before it gives up its worker.
const PARK_AFTER: Duration = Duration::from_secs(2);

#[async_trait]
impl Host for LiveRun {
    async fn commit(&self, mut step: Step) -> Result<Vec<MessageId>, StoreError> {
        let mut children = Vec::new();
        if !step.children.is_empty() {
            let (runs, template) =
                self.runs.upgrade().zip(self.template.get()).ok_or(StoreError::Closed)?;
            let planned = runs.plan(self, template, std::mem::take(&mut step.children));
            children = planned.map_err(|error| StoreError::Query(error.to_string()))?;
        }
        let (stored, steered) = {
            let mut state = self.state.lock();
            // If the work is dropped during the write, its receipt must have all that was charged.
            state.stored.set_spend(step.state.spend.clone());
            (state.stored.call.clone(), state.steered)
        };
        let (state, is_new) = (step.state.clone(), step.state.call != stored);
        let ask = match &state.call {
            CallState::Asking(pending) if is_new => Some(pending.clone()),
            _ => None,
        };
        let question = match &state.call {
            CallState::Clarifying(pending) if is_new => Some(pending.clone()),
            _ => None,
        };
        // After a power cut too, the next daemon must know that the call may have had effects.
        let sync = self.on_restart == OnRestart::Resume
            && (matches!(state.call, CallState::Started { .. }) || !children.is_empty());
        let asks = ask.is_some();
        let commit = Commit {
            step: Some(step),
            ask,
            question,
            children,
            steered,
            sync,
            ..Commit::default()
        };
        let ids = self.store(commit).await?;
        let mut own = self.state.lock();
        (own.stored, own.answer_by) = (state, own.answer_by.filter(|_| !asks));
        Ok(ids)
    }

    fn actor(&self) -> Actor {
        self.submitter.get().map(Identity::actor).unwrap_or_default()
    }

    async fn budgets(&self) -> Vec<Limit> {
        let Some(submitter) = self.submitter.get() else { return Vec::new() };
        self.budgets.of(&self.settings.now(), submitter).await
    }

    async fn reserve(&self, spend: Spend) -> Result<Option<Limit>, StoreError> {
        self.state.lock().stored.set_spend(Spend { reserved: None, ..spend.clone() });
        let on_wait = |account: &Account| {
            let text = format!(
                "waiting for other model calls, which hold the rest of a budget ({account})"
            );
            self.emit(AgentEvent::Status { kind: "budget".to_owned(), text });
        };
        let spent = self.budgets.reserve(&self.lease, &spend, || self.budgets(), on_wait).await?;
        let state = &mut *self.state.lock();
        match &spent {
            None => state.stored.set_spend(spend),
            Some(limit) => state.staged.extend(self.outbox.budget_notices(limit, Some(&state.run))),
        }
        Ok(spent)
    }

    async fn settle(&self, spend: Spend) -> Result<(), StoreError> {
        self.state.lock().stored.set_spend(spend.clone());
        self.budgets.settle(&self.lease, spend).await
    }

    fn emit(&self, event: AgentEvent) {
        let mut state = self.state.lock();
        match &event {
            _ if state.stage != Stage::Working => return,
            // Other readers never see it, so it is not the run's `last_event`.
            AgentEvent::Update(_) => return self.log.push(EventKind::Agent(event), Time::now()),
            AgentEvent::Text { text } => state.streamed.push(text),
            AgentEvent::ToolFinished { name, is_error, .. } => {
                self.metrics.count_tool_call(name, *is_error)
            }
            AgentEvent::Network(event) => self.metrics.count_network(event),
            _ => {}
        }
        self.announce(&mut state, EventKind::Agent(event));
    }

    fn listens_to(&self, event: HookEvent, tool: Option<&str>) -> bool {
        !self.outbox.listeners(event.name(), tool).is_empty()
    }

    fn hook_fired(&self, payload: &HookPayload) {
        let notices = self.outbox.hook_notices(&self.lease.run, payload);
        self.state.lock().staged.extend(notices);
        self.has_staged.notify_one();
    }

    fn has_room(&self) -> bool {
        self.log.has_room() || self.cancel.is_cancelled()
    }

    async fn ready(&self) {
        self.cancel.run_until_cancelled(self.log.until_room()).await;
    }

    fn take_steer(&self) -> Option<String> {
        let state = &mut *self.state.lock();
        let steering = &state.inbox.steering;
        let text = steering.after(state.steered).filter(|_| state.inbox.stop.is_none())?;
        state.steered = steering.end();
        Some(text.to_owned())
    }

    fn prepare_approval(&self, request: ApprovalRequest) -> PendingApproval {
        let (request_id, timeout) = (ids::request_id(), self.answer_timeout());
        PendingApproval { request_id, request, requested_at: Time::now(), timeout, asked_by: None }
    }

    fn prepare_question(&self, question: String, choices: Vec<String>) -> PendingQuestion {
        let seconds = self.settings().now().get(&keys::delegation::CLARIFY_TIMEOUT);
        let (request_id, timeout) = (ids::request_id(), (seconds > 0).then_some(seconds));
        PendingQuestion { request_id, question, choices, requested_at: Time::now(), timeout }
    }

    fn question_answer(&self) -> Option<QuestionAnswer> {
        self.state.lock().inbox.question.as_ref()?.answer.clone()
    }

    fn children(&self) -> Vec<Child> {
        self.state.lock().inbox.children.list()
    }

    fn child_reports(&self) -> Option<Vec<(Child, ChildReport)>> {
        self.state.lock().inbox.children.reports()
    }

    fn spent_by_children(&self) -> Tally {
        self.state.lock().inbox.children.delegated.tally
    }

    async fn await_approval(&self, pending: &PendingApproval) -> Option<ApprovalAnswer> {
        let answer_by = self.state.lock().answer_by.unwrap_or_else(|| deadline(pending));
        let others_wait = self.store.counts().in_phase(Phase::Ready) > 0;
        tokio::select! {
            biased;
            answer = self.answer(pending, answer_by) => return Some(answer),
            () = sleep(if others_wait { Duration::ZERO } else { PARK_AFTER }) => {}
            () = self.suspend.cancelled() => {}
        }
        // Under one lock, so that an answer is announced by this worker or the next, not by both.
        let mut state = self.state.lock();
        let answer = state.answer(&pending.request_id);
        if answer.is_none() {
            state.stage = Stage::Released;
        }
        answer
    }

    async fn ask_approval(&self, request: ApprovalRequest) -> ApprovalAnswer {
        let pending = self.prepare_approval(request);
        match self.store(Commit { ask: Some(pending.clone()), ..Commit::default() }).await {
            Ok(_) => self.answer(&pending, deadline(&pending)).await,
            Err(_) => ApprovalAnswer::Stopped,
        }
    }

    async fn ask_secret(&self, request: SecretRequest) -> Option<Secret> {
        let (request_id, (asker, answer)) = (ids::request_id(), oneshot::channel());
        {
            let mut state = self.state.lock();
            if state.stage != Stage::Working || state.inbox.stop.is_some() {
                return None;
            }
            state.secrets.push((request_id.clone(), asker));
            self.announce(&mut state, EventKind::SecretRequested { request_id, request });
        }
        let timeout = Duration::from_secs(self.answer_timeout());
        tokio::time::timeout(timeout, answer).await.ok()?.ok()?
    }
}

impl LiveRun {
    /// Waits for the answer, which at `deadline` is that there was none in time.
    async fn answer(&self, pending: &PendingApproval, deadline: Time) -> ApprovalAnswer {
        let answered = async {
            loop {
                let changed = self.inbox_changed.notified();
                if let Some(answer) = self.state.lock().answer(&pending.request_id) {
                    return answer;
                }
                changed.await;
            }
        };
        let timed_out = async {
            sleep(deadline.since(Time::now())).await;
            let signal = Signal::TimeOut { request_id: pending.request_id.clone() };
            match self.store.signal(&self.lease.owner, &self.lease.run, signal, None).await {
                Ok(signalled) => {
                    self.receive(signalled.inbox);
                    self.wake_family();
                }
                // An answer came at this very moment, and is on its way here.
                Err(StoreError::Refused(_)) => {}
                Err(_) => return ApprovalAnswer::TimedOut,
            }
            std::future::pending().await
        };
        tokio::select! {
            biased;
            answer = answered => answer,
            answer = timed_out => answer,
        }
    }

    fn answer_timeout(&self) -> u64 {
        self.settings().now().get(&keys::approvals::TIMEOUT)
    }
}

fn deadline(pending: &PendingApproval) -> Time {
    pending.requested_at + Duration::from_secs(pending.timeout)
}
