//! The state of a run that has not settled. Clients change it from one side, the agent from the
//! other; one lock orders them, and each change is announced while it is held.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use hermes_agent::{AgentEvent, ApprovalAnswer, ApprovalRequest, Host, SecretRequest};
use hermes_config::{Live, keys};
use hermes_secret::Secret;
use hermes_store::now;
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::digest::Content;
use crate::log::EventLog;
use crate::metrics::Metrics;
use crate::{
    ApprovalChoice, Ending, Error, EventKind, PendingApproval, Reason, Result, Run, Status,
    WorkKind, ids,
};

/// Steering that may wait for the model at one time.
const MAX_STEER_BYTES: usize = 1 << 20;

pub(crate) struct LiveRun {
    pub id: String,
    pub session_id: String,
    pub log: EventLog,
    pub cancel: CancellationToken,
    pub settings: Live,
    /// Signalled once, when the runs before it in its session have ended.
    turn: Notify,
    metrics: Arc<Metrics>,
    state: Mutex<State>,
}

struct State {
    /// Its status and approval are worked out when it is read.
    run: Run,
    has_turn: bool,
    stop_reason: Option<Reason>,
    /// The work is over, and the ending is being stored.
    sealed: bool,
    steer: Option<String>,
    approvals: VecDeque<(PendingApproval, oneshot::Sender<ApprovalAnswer>)>,
    secrets: Vec<(String, oneshot::Sender<Option<Secret>>)>,
    streamed: Content,
}

/// What is left of a run's state when its work is over.
pub(crate) struct Remains {
    pub stop_reason: Option<Reason>,
    pub steer: Option<String>,
    pub streamed: Content,
}

impl State {
    fn view(&self) -> Run {
        let approval = self.approvals.front().map(|(approval, _)| approval.clone());
        Run { status: self.status(), approval, ..self.run.clone() }
    }

    fn status(&self) -> Status {
        match &self.run.ending {
            Some(ending) => ending.status(),
            None if self.stop_reason.is_some() => Status::Stopping,
            None if !self.has_turn => Status::Queued,
            None if !self.approvals.is_empty() => Status::WaitingForApproval,
            None => Status::Running,
        }
    }
}

impl LiveRun {
    pub fn new(run: Run, settings: Live, metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self {
            id: run.id.clone(),
            session_id: run.session_id.clone(),
            log: EventLog::new(),
            cancel: CancellationToken::new(),
            settings,
            turn: Notify::new(),
            metrics,
            state: Mutex::new(State {
                run,
                has_turn: false,
                stop_reason: None,
                sealed: false,
                steer: None,
                approvals: VecDeque::new(),
                secrets: Vec::new(),
                streamed: Content::default(),
            }),
        })
    }

    pub fn view(&self) -> Run {
        self.state.lock().view()
    }

    pub fn give_turn(&self) {
        let mut state = self.state.lock();
        state.has_turn = true;
        state.run.updated_at = now();
        self.turn.notify_one();
    }

    pub async fn turn(&self) {
        self.turn.notified().await;
    }

    /// Returns `None` if the work was already over. The first reason given is the one that counts.
    pub fn stop(&self, reason: Reason) -> Option<Run> {
        let mut state = self.state.lock();
        if state.sealed {
            return None;
        }
        state.stop_reason.get_or_insert(reason);
        state.run.updated_at = now();
        self.cancel.cancel();
        self.refuse_questions(&mut state);
        Some(state.view())
    }

    /// From here on the run takes no stop, steering or answer.
    pub fn seal(&self) -> Remains {
        let mut state = self.state.lock();
        state.sealed = true;
        self.refuse_questions(&mut state);
        Remains {
            stop_reason: state.stop_reason.clone(),
            steer: state.steer.take(),
            streamed: std::mem::take(&mut state.streamed),
        }
    }

    pub fn finish(&self, run: Run, ending: Ending) {
        let mut state = self.state.lock();
        self.log.push(EventKind::Finished(ending), run.updated_at);
        state.run = run;
    }

    pub fn steer(&self, text: &str) -> Result<()> {
        let shown = self.settings.now().masker().mask(text).to_string();
        let mut state = self.state.lock();
        Self::steerable(&state)?;
        if text.is_empty() {
            return Err(Error::coded("input", "invalid_steer_input", "is empty"));
        }
        if state.steer.as_ref().map_or(0, String::len) + text.len() > MAX_STEER_BYTES {
            let problem = "would leave more than 1 MiB of steering waiting for the model";
            return Err(Error::coded("input", "invalid_steer_input", problem));
        }
        match &mut state.steer {
            Some(waiting) => waiting.extend(["\n", text]),
            none => *none = Some(text.to_owned()),
        }
        self.announce(&mut state, EventKind::Steered { text: shown });
        Ok(())
    }

    /// Answers one request, by default the oldest, or `all`. Returns their ids.
    pub fn approve(
        &self,
        choice: ApprovalChoice,
        request_id: Option<&str>,
        all: bool,
    ) -> Result<Vec<String>> {
        let mut state = self.state.lock();
        if state.sealed {
            return Err(Error::ApprovalNotActive);
        }
        let pending = state.approvals.iter().map(|(approval, _)| approval);
        let answers: Vec<_> = pending
            .filter(|approval| request_id.is_none_or(|id| id == approval.request_id))
            .take(if all { usize::MAX } else { 1 })
            .map(|approval| (approval.request_id.clone(), choice.within(approval)))
            .collect();
        if answers.is_empty() {
            return Err(Error::ApprovalNotPending);
        }
        answers.iter().for_each(|(id, answer)| self.settle_approval(&mut state, id, *answer));
        Ok(answers.into_iter().map(|(id, _)| id).collect())
    }

    pub fn answer_secret(&self, request_id: &str, secret: Option<Secret>) -> Result<()> {
        let mut state = self.state.lock();
        let index = state.secrets.iter().position(|(id, _)| id == request_id);
        let (_, asker) = state.secrets.swap_remove(index.ok_or(Error::ApprovalNotPending)?);
        asker.send(secret).map_err(|_| Error::ApprovalNotPending)
    }

    fn steerable(state: &State) -> Result<()> {
        match state.status() {
            Status::Running if state.sealed => Err(Error::NotAcceptingSteer(Status::Stopping)),
            Status::Running if state.run.kind == WorkKind::Command => Err(Error::NothingToSteer),
            Status::Running => Ok(()),
            status => Err(Error::NotAcceptingSteer(status)),
        }
    }

    /// The ending's number is fixed at the seal, so nothing may be announced after it.
    fn announce(&self, state: &mut State, kind: EventKind) {
        state.run.updated_at = now();
        state.run.last_event = Some(kind.name());
        self.log.push(kind, state.run.updated_at);
    }

    /// Does nothing if the request has been settled already.
    fn settle_approval(&self, state: &mut State, request_id: &str, answer: ApprovalAnswer) {
        let index =
            state.approvals.iter().position(|(approval, _)| approval.request_id == request_id);
        if let Some((approval, asker)) = index.and_then(|index| state.approvals.remove(index)) {
            self.announce(
                state,
                EventKind::ApprovalSettled { request_id: approval.request_id, answer },
            );
            let _ = asker.send(answer);
        }
    }

    fn refuse_questions(&self, state: &mut State) {
        while let Some(id) =
            state.approvals.front().map(|(approval, _)| approval.request_id.clone())
        {
            self.settle_approval(state, &id, ApprovalAnswer::Stopped);
        }
        state.secrets.clear();
    }

    /// Runs `ask` on the state unless the run is on its way out.
    fn if_working(&self, ask: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        if !state.sealed && state.stop_reason.is_none() {
            ask(&mut state);
        }
    }

    fn answer_timeout(&self) -> u64 {
        self.settings.now().get(&keys::approvals::TIMEOUT)
    }
}

#[async_trait]
impl Host for LiveRun {
    fn emit(&self, event: AgentEvent) {
        let mut state = self.state.lock();
        match &event {
            _ if state.sealed => return,
            AgentEvent::Text { text } => state.streamed.push(text),
            AgentEvent::ToolFinished { name, is_error, .. } => {
                self.metrics.count_tool_call(name, *is_error)
            }
            _ => {}
        }
        self.announce(&mut state, EventKind::Agent(event));
    }

    async fn ready(&self) {
        self.cancel.run_until_cancelled(self.log.has_room()).await;
    }

    fn take_steer(&self) -> Option<String> {
        let mut steer = None;
        self.if_working(|state| steer = state.steer.take());
        steer
    }

    async fn ask_approval(&self, request: ApprovalRequest) -> ApprovalAnswer {
        let Ok(request_id) = ids::random_hex::<16>() else { return ApprovalAnswer::Deny };
        let timeout = self.answer_timeout();
        let approval = PendingApproval {
            request_id: request_id.clone(),
            request,
            requested_at: now(),
            timeout,
        };
        let (asker, mut answer) = oneshot::channel();
        self.if_working(|state| {
            state.approvals.push_back((approval.clone(), asker));
            self.announce(state, EventKind::ApprovalRequested(approval));
        });
        tokio::select! {
            answer = &mut answer => answer.unwrap_or(ApprovalAnswer::Stopped),
            () = sleep(Duration::from_secs(timeout)) => {
                // An answer that came at this very moment wins, as its event says so.
                self.settle_approval(&mut self.state.lock(), &request_id, ApprovalAnswer::TimedOut);
                answer.try_recv().unwrap_or(ApprovalAnswer::Stopped)
            }
        }
    }

    async fn ask_secret(&self, request: SecretRequest) -> Option<Secret> {
        let request_id = ids::random_hex::<16>().ok()?;
        let (asker, answer) = oneshot::channel();
        self.if_working(|state| {
            state.secrets.push((request_id.clone(), asker));
            self.announce(state, EventKind::SecretRequested { request_id, request });
        });
        let timeout = Duration::from_secs(self.answer_timeout());
        tokio::time::timeout(timeout, answer).await.ok()?.ok()?
    }
}
