//! Taking a run on. The decision is one transaction, and transactions run one at a time: that is
//! what makes racing requests agree on keys, the cap and their order in a session.

use std::sync::{Arc, OnceLock};

use hermes_agent::{Scope, Turn};
use hermes_config::{Live, Snapshot, keys};
use hermes_model::Part;
use hermes_store::{Db, ResponseRecord, RunRecord, now};
use tokio::sync::oneshot;
use tracing::Instrument;

use crate::bookmarks::ClientView;
use crate::digest::{Content, Digest};
use crate::execution::{Job, Task};
use crate::live::LiveRun;
use crate::placement::{Placement, SentHistory};
use crate::selection::Selector;
use crate::submission::GO_ON;
use crate::{
    Attachment, Ending, Error, Events, Idempotency, Reason, Result, Run, Runs, Selection,
    SessionChoice, Status, Submission, Work, WorkKind, ids,
};

/// A run that has been committed.
pub struct Accepted {
    pub run: Run,
    /// An earlier request with the same idempotency key made this run.
    pub replayed: bool,
    /// The stored response that the run belongs to; on a replay, the original one.
    pub response_id: Option<String>,
    /// All its events. A command's output waits for this reader, so read it or drop it.
    pub events: Events,
    pub guard: CallerGuard,
}

/// Stands for the caller. Dropping it does what the submission's [`Attachment`] says.
pub struct CallerGuard {
    runs: Arc<Runs>,
    run_id: String,
    attachment: Attachment,
}

impl Drop for CallerGuard {
    fn drop(&mut self) {
        if matches!(self.attachment, Attachment::Detached | Attachment::Watching) {
            return;
        }
        let stopped =
            self.runs.registry.get(&self.run_id).and_then(|live| live.stop(Reason::Stopped));
        if stopped.is_none()
            && self.attachment == Attachment::Processes
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            let (runs, run_id) = (self.runs.clone(), std::mem::take(&mut self.run_id));
            runtime.spawn(async move { runs.agent.release_run(&run_id).await });
        }
    }
}

/// A submission with the slow part of its preparation done, off the store's thread.
struct Applicant {
    run_id: String,
    submission: Submission,
    settings: Live,
    preview: String,
    input: Content,
    history_digest: Digest,
    history: Option<SentHistory>,
    view: Option<ClientView>,
}

enum Decision {
    Replay { run_id: String, response_id: Option<String> },
    Start(Box<Job>),
}

impl Runs {
    /// Fails if a new run would be refused whatever it asks for.
    pub fn check_admission(&self) -> Result<()> {
        self.check_open()?;
        self.check_capacity(&self.profile.snapshot())
    }

    /// Commits the run and starts it. An error means that nothing was started or remembered.
    pub async fn submit(self: &Arc<Self>, mut submission: Submission) -> Result<Accepted> {
        // Counted before the check, so that a drain either refuses this run or waits for it.
        let ticket = self.shared.ticket();
        self.check_open()?;
        submission.validate()?;
        let settings = self.profile.live(submission.caller_env.take());
        let applicant = if submission.is_large() {
            let prepared = tokio::task::spawn_blocking(|| Applicant::new(submission, settings));
            prepared.await.map_err(|error| Error::Internal(error.to_string()))??
        } else {
            Applicant::new(submission, settings)?
        };
        let span = tracing::info_span!(parent: None, "run", run_id = %applicant.run_id, profile = %self.profile.name());
        let (runs, (caller, accepted)) = (self.clone(), oneshot::channel());
        // A task of its own, so that a caller who leaves cannot strand a committed run.
        let admit_and_run = async move {
            let (reply, job) = match runs.admit(applicant).await {
                Ok((accepted, job)) => (Ok(accepted), job),
                Err(error) => (Err(error), None),
            };
            drop(caller.send(reply));
            if let Some(job) = job {
                runs.execute(*job, ticket).await;
            }
        };
        tokio::spawn(admit_and_run.instrument(span));
        accepted.await.map_err(|_| Error::Internal("the run could not be started".into()))?
    }

    async fn admit(self: &Arc<Self>, applicant: Applicant) -> Result<(Accepted, Option<Box<Job>>)> {
        let attachment = applicant.submission.attachment;
        let response_id =
            applicant.submission.response.as_ref().map(|response| response.id.clone());
        let entered = Arc::new(OnceLock::new());
        let decide = {
            let (runs, entered) = (self.clone(), entered.clone());
            move |db: &Db| -> Result<Decision> {
                let decision = runs.decide(db, applicant)?;
                // Before the commit, so that a run is in memory whenever it is unfinished in the store.
                if let Decision::Start(job) = &decision {
                    runs.registry.enter(entered.get_or_init(|| job.live.clone()));
                }
                Ok(decision)
            }
        };
        let decision = match attachment {
            Attachment::Detached => self.store.write_synced(decide).await,
            _ => self.store.write(decide).await,
        };
        let guard = |run_id: &str, attachment| CallerGuard {
            runs: self.clone(),
            run_id: run_id.to_owned(),
            attachment,
        };
        match decision {
            Ok(Decision::Start(job)) => {
                let (run, events) = (job.live.view(), self.events_for_caller(job.live.clone()));
                let guard = guard(&run.id, attachment);
                Ok((Accepted { run, replayed: false, response_id, events, guard }, Some(job)))
            }
            Ok(Decision::Replay { run_id, response_id }) => {
                let (run, events) = (self.get(&run_id).await?, self.events(&run_id, None).await?);
                let guard = guard(&run_id, Attachment::Detached);
                Ok((Accepted { run, replayed: true, response_id, events, guard }, None))
            }
            Err(error) => {
                if let Some(live) = entered.get() {
                    self.registry.forget(live);
                    // It was listed as live for a moment, so someone may be waiting for its end.
                    live.seal();
                    let (mut run, ending) = (live.view(), Ending::new(Reason::from(&error)));
                    run.end(ending.clone(), now());
                    live.finish(run, ending);
                }
                Err(error)
            }
        }
    }

    fn decide(&self, db: &Db, applicant: Applicant) -> Result<Decision> {
        let Applicant {
            run_id,
            submission,
            settings,
            preview,
            input,
            history_digest,
            history,
            view,
        } = applicant;
        if let Some(idempotency) = &submission.idempotency
            && let Some(run_id) = earlier_run(db, idempotency)?
        {
            let response_id = db.response_of_run(&run_id)?.map(|response| response.id);
            return Ok(Decision::Replay { run_id, response_id });
        }
        let snapshot = settings.now();
        if let Some(finding) = snapshot.refuses_runs() {
            return Err(Error::BrokenConfig { finding: finding.to_string() });
        }
        self.check_capacity(&snapshot)?;
        db.check_room()?;

        let created_at = now();
        let mut placement =
            Placement::find(db, &submission, &run_id, history.as_ref(), view.as_ref())?;
        let source = submission.source().to_owned();
        let session = &mut placement.session;
        session.key = session.key.take().or_else(|| submission.session_key.clone());
        let cwd = submission.cwd.as_ref().map(|cwd| cwd.to_string_lossy().into_owned());
        session.workspace = session.workspace.take().or(cwd);
        session.last_active = created_at;
        (session.ended_at, session.end_reason) = (None, None);

        let mut instructions = None;
        let (kind, selection, task) = match submission.work {
            Work::Command { script, timeout } => {
                (WorkKind::Command, Selection::default(), Task::Command { script, timeout })
            }
            Work::Prompt(prompt) => {
                session.last_run_id = Some(run_id.clone());
                let selector = Selector { snapshot: &snapshot, models: self.agent.models() };
                let resumed = matches!(submission.session, SessionChoice::Existing(_));
                let (choice, selection) =
                    selector.for_turn(session, &prompt.model, submission.platform, resumed)?;
                instructions = prompt.instructions.or(placement.inherited_instructions.take());
                let turn = Turn {
                    input: prompt.input,
                    instructions: layered(
                        session.system_prompt.as_deref(),
                        instructions.as_deref(),
                    ),
                    choice,
                    toolsets: prompt.toolsets,
                    skills: prompt.skills,
                    max_turns: prompt.max_turns,
                };
                (WorkKind::Prompt, selection, Task::Turn(Box::new(turn)))
            }
        };
        if placement.matched_history {
            // The next turn builds on the version that this client holds.
            (session.answered_digest, session.streamed_digest) = (history_digest.0, None);
        }
        placement.save(db)?;

        let run = Run {
            id: run_id,
            session_id: placement.session.id,
            status: Status::Queued,
            kind,
            source,
            preview,
            selection,
            created_at,
            updated_at: created_at,
            last_event: None,
            approval: None,
            shutdown_requested_at: None,
            ending: None,
        };
        let (idempotency_key, fingerprint) =
            submission.idempotency.map(|it| (it.key, it.fingerprint)).unzip();
        db.insert_run(&RunRecord { idempotency_key, fingerprint, ..run.to_record()? })?;
        if let Some(response) = submission.response {
            let record = ResponseRecord {
                id: response.id,
                run_id: run.id.clone(),
                session_id: run.session_id.clone(),
                conversation: match submission.session {
                    SessionChoice::Conversation(name) => Some(name),
                    _ => None,
                },
                last_message: None,
                instructions,
                envelope: response.envelope,
            };
            let keep = snapshot.get(&keys::storage::MAX_STORED_RESPONSES);
            db.insert_response(&record, u32::try_from(keep).unwrap_or(u32::MAX))?;
        }

        let live = LiveRun::new(run, settings.clone(), self.metrics.clone());
        let scope = Scope {
            run_id: live.id.clone(),
            session_id: live.session_id.clone(),
            session_key: submission.session_key,
            platform: submission.platform,
            live: settings,
            cwd: submission.cwd,
            approvals: submission.approvals,
            asks_for_secrets: submission.asks_for_secrets,
            cancel: live.cancel.clone(),
        };
        let history = history.filter(|_| !placement.matched_history);
        let view = view.map(|view| view.in_family(placement.family));
        Ok(Decision::Start(Box::new(Job {
            live,
            scope,
            task,
            history,
            view,
            input,
            budget: submission.budget,
        })))
    }

    fn check_open(&self) -> Result<()> {
        if self.shared.draining_since().is_some() || self.halt.is_cancelled() {
            return Err(Error::Draining);
        }
        Ok(())
    }

    fn check_capacity(&self, snapshot: &Snapshot) -> Result<()> {
        match snapshot.get(&keys::api::MAX_CONCURRENT_RUNS) {
            cap if cap > 0 && self.registry.unsettled_count() >= cap => Err(Error::AtCapacity(cap)),
            _ => Ok(()),
        }
    }
}

impl Applicant {
    fn new(mut submission: Submission, settings: Live) -> Result<Self> {
        let (opening, input) = match &submission.work {
            Work::Command { script, .. } => (script.as_str(), Content::default()),
            Work::Prompt(prompt) => {
                let mut texts = prompt.input.iter().filter_map(|part| match part {
                    Part::Text(text) => Some(text.as_str()),
                    Part::Image { .. } => None,
                });
                (texts.next().unwrap_or_default(), Content::of_parts(&prompt.input))
            }
        };
        // Masked before the cut to a preview, with room for a long secret that begins inside it.
        let opening = opening.trim_start();
        let opening = &opening[..opening.floor_char_boundary(16 << 10)];
        let preview = hermes_store::preview(&settings.now().masker().mask(opening));
        let goes_on = submission.goes_on();
        let sent = std::mem::take(&mut submission.history);
        let history_digest = Digest::of(sent.messages());
        let history = SentHistory::new(&sent, &history_digest, goes_on);
        let mut view = None;
        if let Work::Prompt(prompt) = &mut submission.work {
            view = matches!(submission.session, SessionChoice::ByHistory).then(|| {
                ClientView::new(sent.messages(), &prompt.input, submission.session_key.clone())
            });
            // Added after the digests, as the client will not resend it.
            prompt.input.extend(goes_on.then(|| Part::Text(GO_ON.to_owned())));
        }
        Ok(Self {
            run_id: ids::run_id()?,
            submission,
            settings,
            preview,
            input,
            history_digest,
            history,
            view,
        })
    }
}

/// The run that this key still stands for.
fn earlier_run(db: &Db, idempotency: &Idempotency) -> Result<Option<String>> {
    let Some(run) = db.run_with_key(&idempotency.key)? else { return Ok(None) };
    if run.finished_at.is_some_and(|at| now() - at > idempotency.lifetime.as_secs_f64()) {
        db.release_key(&run.id)?;
        return Ok(None);
    }
    if run.fingerprint.as_ref() != Some(&idempotency.fingerprint) {
        return Err(Error::IdempotencyConflict);
    }
    Ok(Some(run.id))
}

/// The session's own prompt, then the request's.
fn layered(session: Option<&str>, request: Option<&str>) -> Option<String> {
    let layers: Vec<&str> =
        session.into_iter().chain(request).filter(|text| !text.is_empty()).collect();
    (!layers.is_empty()).then(|| layers.join("\n\n"))
}
