//! A run's life after admission: wait for the turn, work, store the ending, tell the readers.

use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use hermes_agent::{End, Outcome, Scope, Turn, TurnError};
use hermes_model::Usage;
use hermes_store::{Db, EventRecord, RunRecord, Session, StoreError, now};
use tokio::time::sleep;

use crate::bookmarks::ClientView;
use crate::digest::{Content, Digest};
use crate::live::LiveRun;
use crate::placement::SentHistory;
use crate::runtime::Ticket;
use crate::{Ending, Error, Event, EventKind, Reason, Result, Run, Runs, Status, WorkKind};

/// How long stopped work has to wind up before it is dropped.
const STOP_GRACE: Duration = Duration::from_secs(10);
/// The same at shutdown, which must fit in the unit's stop timeout.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(3);
const RETRY: Duration = Duration::from_secs(1);

/// An admitted run, with all that it needs.
pub(crate) struct Job {
    pub live: Arc<LiveRun>,
    pub scope: Scope,
    pub task: Task,
    pub history: Option<SentHistory>,
    pub view: Option<ClientView>,
    pub input: Content,
    pub budget: Option<Duration>,
}

pub(crate) enum Task {
    Turn(Box<Turn>),
    Command { script: String, timeout: Option<Duration> },
}

/// How the work went.
struct Report {
    ending: Ending,
    model_calls: u64,
    tool_calls: u64,
}

impl Report {
    fn of(reason: Reason) -> Self {
        Self { ending: Ending::new(reason), model_calls: 0, tool_calls: 0 }
    }

    fn of_turn(Outcome { end, text, usage, model_calls, tool_calls, runtime }: Outcome) -> Self {
        let reason = match end {
            End::Completed => Reason::Answered,
            End::Truncated => Reason::Truncated,
            End::OutOfTurns { limit } => Reason::OutOfTurns { limit },
            End::Cancelled => Reason::Stopped,
            End::Failed(error) => failure(&error),
        };
        Self {
            ending: Ending { text, usage, runtime, ..Ending::new(reason) },
            model_calls,
            tool_calls,
        }
    }
}

fn failure(error: &TurnError) -> Reason {
    Reason::Error { code: error.code().to_owned(), message: error.to_string() }
}

/// Everything that a run's end writes, kept so that it can be tried again.
struct Settlement {
    run: Run,
    record: RunRecord,
    events: Vec<EventRecord>,
    model_calls: u64,
    tool_calls: u64,
    input: Content,
    view: Option<ClientView>,
    answered: Content,
    streamed: Content,
}

impl Runs {
    pub(crate) async fn execute(&self, job: Job, ticket: Ticket) {
        let Job { live, scope, task, history, view, input, budget } = job;
        let accepted = Instant::now();
        let run = live.view();
        tracing::info!(session = %run.session_id, source = %run.source, "{} run accepted", run.kind.as_str());

        let mut report = tokio::select! {
            biased;
            report = contain_panic(Box::pin(self.work(&live, scope, task, history))) => report,
            () = self.enforce_limits(&live, budget) => Report::of(Reason::Stopped),
            never = live.log.keep_storing(&self.store, &live.id) => match never {},
        };
        let remains = live.seal();
        let panicked =
            matches!(&report.ending.reason, Reason::Error { code, .. } if code == PANIC_CODE);
        if remains.stop_reason.is_some() || panicked {
            live.cancel.cancel();
            let _ = AssertUnwindSafe(self.agent.release_run(&live.id)).catch_unwind().await;
        }
        match (&mut report.ending.reason, remains.stop_reason) {
            (reason @ Reason::Stopped, Some(why)) => *reason = why,
            // Whatever failed after a shutdown began may have failed because of it.
            (reason @ Reason::Error { .. }, Some(Reason::Shutdown)) => *reason = Reason::Shutdown,
            (Reason::Error { message, .. }, _) => {
                *message = live.settings.now().masker().mask(message).to_string()
            }
            _ => {}
        }
        report.ending.pending_steer = remains.steer;

        let mut run = self.view(&live);
        run.end(report.ending.clone(), now());
        let settlement =
            Settlement::new(&live, &run, &report, input, view, remains.streamed).map(Arc::new);
        let stored = match &settlement {
            Ok(settlement) => self.store_settlement(settlement).await,
            Err(error) => Err(Error::Internal(error.to_string())),
        };
        self.metrics.count_run(&report.ending, run.kind, accepted.elapsed());
        log_end(&report.ending, accepted.elapsed());
        // Its place is free before anyone hears of the end, so their next run is never refused for it.
        self.registry.leave_line(&live);
        live.finish(run, report.ending);
        drop(ticket);

        if let (Err(error), Ok(settlement)) = (stored, settlement) {
            tracing::error!(
                "the run's end could not be stored, and is kept in memory until it can: {error}"
            );
            while !self.halt.is_cancelled() {
                self.halt.run_until_cancelled(sleep(RETRY)).await;
                match self.store_settlement(&settlement).await {
                    Ok(()) | Err(Error::Store(StoreError::Closed)) => break,
                    Err(_) => {}
                }
            }
        }
        self.registry.forget(&live);
    }

    async fn work(
        &self,
        live: &Arc<LiveRun>,
        scope: Scope,
        task: Task,
        history: Option<SentHistory>,
    ) -> Report {
        let waiting = Instant::now();
        if live.cancel.run_until_cancelled(live.turn()).await.is_none() {
            return Report::of(Reason::Stopped);
        }
        self.metrics.observe_queue_time(waiting.elapsed());
        if let Some(history) = history {
            let session_id = live.session_id.clone();
            if let Err(error) = self.store.write(move |db| history.apply(db, &session_id)).await {
                return Report::of(Reason::from(&error));
            }
        }
        match task {
            Task::Turn(turn) => {
                Report::of_turn(self.agent.run_turn(scope, *turn, live.clone()).await)
            }
            Task::Command { script, timeout } => Report::of(
                match self.agent.run_command(scope, script, timeout, live.clone()).await {
                    Ok(outcome) if outcome.stopped => Reason::Stopped,
                    Ok(outcome) => {
                        Reason::Exited { code: outcome.exit_code, timed_out: outcome.timed_out }
                    }
                    Err(_) if live.cancel.is_cancelled() => Reason::Stopped,
                    Err(error) => failure(&error),
                },
            ),
        }
    }

    /// Stops the run at its budget or at shutdown, and returns when stopped work has had its grace.
    async fn enforce_limits(&self, live: &LiveRun, budget: Option<Duration>) {
        let budget_spent = async {
            let Some(budget) = budget else { return pending().await };
            sleep(budget).await;
            Reason::OutOfTime { seconds: budget.as_secs_f64() }
        };
        let reason = tokio::select! {
            reason = budget_spent => reason,
            () = self.halt.cancelled() => Reason::Shutdown,
            () = live.cancel.cancelled() => Reason::Stopped,
        };
        live.stop(reason);
        tokio::select! {
            () = sleep(STOP_GRACE) => {}
            () = self.halt.cancelled().then(|()| sleep(SHUTDOWN_GRACE)) => {}
        }
        tracing::warn!("the run's work did not end when it was stopped, and is being dropped");
    }

    async fn store_settlement(&self, settlement: &Arc<Settlement>) -> Result<()> {
        let settlement = settlement.clone();
        self.store.write(move |db| settlement.write(db)).await
    }
}

#[cfg(panic = "abort")]
compile_error!("a panic in one run would end every run; build with panic = \"unwind\"");

const PANIC_CODE: &str = "internal_panic";

async fn contain_panic(work: impl Future<Output = Report>) -> Report {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| {
        let message = "a bug in hermesd ended this run; the daemon's log has the details".into();
        Report::of(Reason::Error { code: PANIC_CODE.into(), message })
    })
}

fn log_end(ending: &Ending, took: Duration) {
    let (status, milliseconds, tokens) =
        (ending.status(), took.as_millis() as u64, ending.usage.total());
    match ending.error() {
        Some(error) => tracing::warn!(milliseconds, tokens, "run {status}: {error}"),
        None => tracing::info!(milliseconds, tokens, "run {status}"),
    }
}

impl Settlement {
    fn new(
        live: &LiveRun,
        run: &Run,
        report: &Report,
        input: Content,
        view: Option<ClientView>,
        streamed: Content,
    ) -> Result<Self> {
        let kind = EventKind::Finished(report.ending.clone());
        let last = Event { seq: live.log.next_seq(), timestamp: run.updated_at, kind };
        let mut events = live.log.unstored();
        events.push(last.to_record()?);
        Ok(Self {
            run: run.clone(),
            record: run.to_record()?,
            events,
            model_calls: report.model_calls,
            tool_calls: report.tool_calls,
            input,
            view,
            answered: Content::of_text(&report.ending.text),
            streamed,
        })
    }

    fn write(&self, db: &Db) -> Result<()> {
        let Self { run, record, .. } = self;
        db.append_events(&run.id, &self.events)?;
        db.finish_run(&run.id, &record.status, run.updated_at, &record.detail)?;
        let (Some(mut session), Some(ending)) = (db.session(&run.session_id)?, &run.ending) else {
            return Ok(());
        };
        session.last_active = session.last_active.max(run.updated_at);
        self.add_totals(&mut session, ending.usage);
        if let Some(runtime) = ending.runtime.as_ref().filter(|_| session.model_config.is_null()) {
            session.model = Some(runtime.model.clone());
        }
        if run.kind == WorkKind::Prompt
            && (run.status == Status::Completed
                || !db.messages_of_run(&session.id, &run.id)?.is_empty())
        {
            self.extend_digests(&mut session);
            if let Some(view) = &self.view {
                view.bookmark(db, run, &ending.text, &self.streamed)?;
            }
        }
        Ok(db.update_session(&session)?)
    }

    fn add_totals(&self, session: &mut Session, usage: Usage) {
        let totals = &mut session.totals;
        for (total, more) in [
            (&mut totals.api_calls, self.model_calls),
            (&mut totals.tool_calls, self.tool_calls),
            (&mut totals.input_tokens, usage.input),
            (&mut totals.output_tokens, usage.output),
            (&mut totals.cache_read_tokens, usage.cache_read),
            (&mut totals.cache_write_tokens, usage.cache_write),
            (&mut totals.reasoning_tokens, usage.reasoning),
        ] {
            *total = total.saturating_add_unsigned(more);
        }
    }

    fn extend_digests(&self, session: &mut Session) {
        let extend = |before, answer: &Content| {
            Digest(before).user(self.input.clone()).assistant(answer.clone()).0
        };
        let streamed_before =
            session.streamed_digest.take().or_else(|| session.answered_digest.clone());
        let streamed = extend(streamed_before, &self.streamed);
        session.answered_digest = extend(session.answered_digest.take(), &self.answered);
        session.streamed_digest =
            streamed.filter(|digest| Some(digest) != session.answered_digest.as_ref());
    }
}
