//! A worker's time with a run it has claimed: load it, work, and end it or give it back.

use std::future::{pending, ready};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::{FutureExt, TryFutureExt};
use hermes_agent::{Conclusion, Progress, Scope, Work, WorkEnd};
use hermes_core::{Identity, Message, OnRestart, Part, Reason, RunSpec, Step, Task, Time};
use hermes_store::{Claim, Commit, Loaded, MessageRange, Refusal, Replicas, StoreError};
use tokio::time::sleep;
use tracing::Instrument;

use crate::history::{self, Exchange, GO_ON};
use crate::live::{LiveRun, RETRY, WorkerResources};
use crate::registry::Unstored;
use crate::runs::Ticket;
use crate::{ErrorKind, Result, Runs, budgets, children, selection};

/// How long stopped work has to wind up before it is dropped.
const STOP_GRACE: Duration = Duration::from_secs(10);
/// The same at shutdown, which must fit in the unit's stop timeout.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);

pub(crate) const PANIC_CODE: &str = "internal_panic";

#[cfg(panic = "abort")]
compile_error!("a panic in one run would end every run; build with panic = \"unwind\"");

/// The end of a run for which the agent has no last step.
fn ended(live: &LiveRun, reason: Reason) -> WorkEnd {
    let step = Step { state: live.stored_state(), ..Step::default() };
    WorkEnd::Ended(Box::new(Conclusion { reason, text: String::new(), step, directories: None }))
}

impl Runs {
    pub(crate) fn start_worker(self: &Arc<Self>, mut claim: Claim, ticket: Ticket) -> Arc<LiveRun> {
        claim.state.charge_what_was_left();
        let unstored = self.unstored_of(&claim.run);
        let resources = WorkerResources {
            runs: Arc::<Self>::downgrade(self),
            store: self.store.clone(),
            budgets: self.budgets.clone(),
            metrics: self.metrics.clone(),
            outbox: self.outbox.clone(),
            log: self.logs.of(&claim.run.id),
            settings: unstored.settings.clone().unwrap_or_else(|| self.profile.live(None)),
            draining: self.activity.draining.clone(),
        };
        let live = LiveRun::new(&claim, resources);
        self.registry.enter(live.clone());
        let span = self.span(&claim.run.id);
        tokio::spawn(
            self.clone().attend(live.clone(), claim.into(), unstored, ticket).instrument(span),
        );
        live
    }

    async fn attend(
        self: Arc<Self>,
        live: Arc<LiveRun>,
        claim: Box<Claim>,
        kept: Unstored,
        ticket: Ticket,
    ) {
        let deadline = claim.budget.map(|budget| (claim.run.created_at + budget, budget));
        let tenure = self.store.replicas().map(Replicas::tenure);
        let lease_lost = async {
            let Some(tenure) = &tenure else { return pending().await };
            tenure.until_lost().await;
        };
        let mut exchange = None;
        // In two parts, so that what loading took is given back while the run works.
        let load = Box::pin(self.load(&live, claim, kept, &mut exchange));
        let work = load.and_then(|work| work.map(Ok));
        let outcome = tokio::select! {
            biased;
            () = lease_lost => WorkEnd::Suspended,
            worked = AssertUnwindSafe(work).catch_unwind() => match worked {
                Ok(Ok(outcome)) => outcome,
                Ok(Err(error)) if live.cancel.is_cancelled() && error.kind() != ErrorKind::Damaged => {
                    ended(&live, Reason::Stopped)
                }
                Ok(Err(error)) => ended(&live, Reason::from(&error)),
                Err(_) => {
                    let message = "a bug in hermesd ended this run; the daemon's log has the details";
                    ended(&live, Reason::Error { code: PANIC_CODE.into(), message: message.into() })
                }
            },
            () = self.enforce_limits(&live, deadline) => WorkEnd::Suspended,
            () = live.keep_storing() => WorkEnd::Suspended,
        };
        let outcome = match outcome {
            WorkEnd::Parked | WorkEnd::Suspended if !live.release() => {
                ended(&live, Reason::Stopped)
            }
            outcome => outcome,
        };
        match outcome {
            WorkEnd::Ended(conclusion) => {
                Box::pin(self.settle(&live, *conclusion, exchange, ticket)).await;
            }
            WorkEnd::Parked => Box::pin(self.give_back(&live, true)).await,
            WorkEnd::Suspended => {
                Box::pin(self.agent.release_run(&live.lease.run)).await;
                Box::pin(self.give_back(&live, false)).await;
                tracing::info!("run suspended; the next worker takes it up");
            }
        }
        self.registry.leave(&live);
    }

    /// Loads the run, and returns its work. `exchange` is set once a prompt is known to be part of
    /// its session's conversation, and stays set if loading then fails.
    async fn load(
        &self,
        live: &Arc<LiveRun>,
        claim: Box<Claim>,
        kept: Unstored,
        exchange: &mut Option<Exchange>,
    ) -> Result<BoxFuture<'static, WorkEnd>> {
        if let Some(damage) = &claim.damage {
            return Err(damage.clone().into());
        }
        if claim.inbox.stop == Some(Reason::Crash) {
            return Ok(ready(ended(live, Reason::Crash)).boxed());
        }
        if self.halt.is_cancelled() && live.on_restart == OnRestart::Interrupt {
            live.stop(Reason::Shutdown);
        }
        if !claim.goes_on() {
            live.stop(Reason::Stalled { resumptions: Claim::MOST_RESUMPTIONS });
        }
        let Claim { lease, mut state, resumed, loaded, .. } = *claim;
        if live.cancel.is_cancelled() && !state.begun {
            return Ok(ready(ended(live, Reason::Stopped)).boxed());
        }
        if resumed {
            tracing::info!("run resumed");
            self.metrics.resumptions.inc();
        } else if !claim.worked_before {
            let now = *state.started_at.insert(Time::now());
            self.metrics.observe_queue_time(now.since(claim.run.created_at));
        }

        let Loaded { spec, inbox, digests, transcript, session_state } = match loaded {
            Some(loaded) => *loaded,
            None => self.store.load(&lease).await?,
        };
        live.receive(inbox);
        self.note_for_trace(live, &spec);
        live.template.get_or_init(|| children::template(&spec));
        let RunSpec {
            task,
            platform,
            session_key,
            cwd,
            approvals,
            asks_for_secrets,
            submitter,
            parent,
            deliver,
            ..
        } = spec;
        live.deliver.get_or_init(|| deliver);
        if let Some(parent) = &parent
            && self.is_abandoned(&lease.owner, parent).await?
        {
            live.stop(Reason::Stopped);
        }
        // A run that was stored before there were keys is the owner's.
        let submitter = submitter.unwrap_or_else(Identity::server_key);
        if submitter.is_restricted() {
            live.restrict(self.settings_for(&submitter, live.settings()).await?);
        }
        state.spend.key = budgets::ledger_key(&submitter);
        live.submitter.get_or_init(|| submitter);
        let scope = Scope {
            owner: lease.owner.clone(),
            run_id: lease.run.clone(),
            session_id: lease.session.clone(),
            session_key,
            platform,
            live: live.settings(),
            cwd,
            approvals,
            asks_for_secrets,
            parent,
            cancel: live.cancel.clone(),
            suspend: live.suspend.clone(),
        };
        let mut progress = Progress { state, transcript, session_state, resumed };
        match task {
            Task::Command { script, timeout } => {
                let work = Work::new(&self.agent, scope, progress, live.clone());
                Ok(work.command(kept.script.unwrap_or(script), timeout).boxed())
            }
            Task::Turn(mut turn) => {
                if progress.state.begun {
                    let own = MessageRange::OfRun(lease.run.clone());
                    let said = self.store.messages(&lease.owner, &lease.session, own).await?;
                    let replies =
                        said.iter().filter(|it| matches!(it.message, Message::Assistant { .. }));
                    replies.for_each(|reply| live.add_streamed(&reply.message.text()));
                }
                let view = match turn.resent.take().filter(|_| kept.view.is_none()) {
                    Some(resent) => Some(history::view(resent, &turn, &scope.session_key).await?),
                    None => kept.view,
                };
                *exchange =
                    Some(history::take_up(live, &mut turn, &mut progress, digests, view).await?);
                if turn.input.is_empty() && turn.client.results.is_empty() {
                    turn.input.push(Part::Text(GO_ON.to_owned()));
                }
                let snapshot = live.settings().now();
                let mut choice = selection::with_credentials(&snapshot, &turn.model)?;
                if live.is_child {
                    choice = children::child_model(&snapshot, choice);
                }
                Ok(Work::new(&self.agent, scope, progress, live.clone())
                    .turn(*turn, choice)
                    .boxed())
            }
        }
    }

    /// Stops the run at its budget or at shutdown, and returns when its work is to be dropped.
    async fn enforce_limits(&self, live: &LiveRun, deadline: Option<(Time, Duration)>) {
        let budget_spent = async {
            let Some((deadline, budget)) = deadline else { return pending().await };
            sleep(deadline.since(Time::now())).await;
            Reason::OutOfTime { seconds: budget.as_secs_f64() }
        };
        let reason = tokio::select! {
            biased;
            () = live.cancel.cancelled() => Reason::Stopped,
            reason = budget_spent => reason,
            () = self.halt.cancelled() => match live.on_restart {
                OnRestart::Resume => return,
                OnRestart::Interrupt => Reason::Shutdown,
            },
        };
        live.stop(reason);
        tokio::select! {
            () = sleep(STOP_GRACE) => {}
            () = self.halt.cancelled().then(|()| sleep(SHUTDOWN_GRACE)) => {}
        }
        tracing::warn!("the run's work did not end when it was stopped, and is being dropped");
    }

    async fn give_back(&self, live: &LiveRun, park: bool) {
        if !live.staged().is_empty() {
            self.persist(|| live.store(Commit::default())).await;
        }
        let (events, below) = live.log.unstored();
        self.persist(|| self.store.release(&live.lease, events.clone(), park)).await;
        live.log.note_stored(below);
        self.reschedule();
    }

    /// Tries a write until it succeeds or cannot. The next daemon takes up a run that is left so.
    pub(crate) async fn persist<T, F>(&self, write: impl Fn() -> F) -> Option<T>
    where
        F: Future<Output = Result<T, StoreError>>,
    {
        loop {
            match write().await {
                Ok(done) => return Some(done),
                Err(StoreError::Closed | StoreError::Refused(Refusal::LeaseLost)) => return None,
                Err(_) if self.halt.is_cancelled() => return None,
                Err(_) => drop(self.halt.run_until_cancelled(sleep(RETRY)).await),
            }
        }
    }
}
