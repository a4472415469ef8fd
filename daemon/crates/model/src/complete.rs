//! A whole model call: attempts, retries and fallback.

use std::sync::atomic::Ordering;
use std::time::Duration;

use hermes_core::{Message, Part};
use tokio_util::sync::CancellationToken;

use crate::call::{Delta, Finish, Reply, Request, StatusKind};
use crate::error::ModelError;
use crate::failure::Failure;
use crate::health::Observation;
use crate::models::Models;
use crate::output::Output;
use crate::remedy::Remedy;
use crate::route::{Route, Target};
use crate::wire::{self, Draft, Reader, Tuning};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
/// A provider that asks for a longer wait has failed.
const MAX_WAIT: Duration = Duration::from_secs(60);
const MAX_REMEDIES: u32 = 6;
const MAX_EMPTY_RETRIES: u32 = 2;
/// Each one has already cost minutes.
const MAX_TIMEOUT_RETRIES: u32 = 1;

impl Models {
    /// Gets the model's next message. Any stored history can be passed: it is repaired as it is
    /// sent. [`ModelError::ContextOverflow`] comes back at once, for the caller to compact.
    pub async fn complete(
        &self,
        route: &Route,
        request: Request<'_>,
        cancel: &CancellationToken,
        sink: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<Reply, ModelError> {
        let mut output = Output::new(sink);
        tokio::select! {
            biased;
            () = cancel.cancelled() => Err(ModelError::Cancelled),
            reply = self.ask_in_turn(route, &request, &mut output) => reply,
        }
    }

    async fn ask_in_turn(
        &self,
        Route(plan): &Route,
        request: &Request<'_>,
        output: &mut Output<'_>,
    ) -> Result<Reply, ModelError> {
        let first = plan.serving.load(Ordering::Relaxed);
        let mut errors = Vec::from_iter(plan.left_out.clone());
        for position in (first..plan.targets.len()).chain(0..first) {
            let target = &plan.targets[position];
            if let Some(error) = errors.last() {
                output.status(StatusKind::Fallback, format!("{error}; switching to {target}"));
            }
            match self.ask(target, plan.max_retries, request, output).await {
                outcome @ (Ok(_) | Err(ModelError::ContextOverflow { .. })) => {
                    plan.serving.store(position, Ordering::Relaxed);
                    return outcome;
                }
                Err(error) => errors.push(error),
            }
        }
        let mut error = errors.remove(0);
        if let Some(text) = error.text_mut() {
            text.extend(errors.iter().map(|later| format!(". Then {later}")));
        }
        Err(error)
    }

    async fn ask(
        &self,
        target: &Target,
        max_retries: u32,
        request: &Request<'_>,
        output: &mut Output<'_>,
    ) -> Result<Reply, ModelError> {
        let notes = self.notes(target);
        let mut tuning = Tuning::new(target);
        for (_, remedy) in notes.lock().remedies.iter().filter(|(asked, _)| *asked == target.effort)
        {
            remedy.apply(&mut tuning);
        }
        let mut budget = Budget { max_retries, ..Budget::default() };
        loop {
            output.start_attempt();
            let reader = Reader::new(target.protocol, notes.lock().bare_close);
            let body = wire::body(target, request, &tuning);
            let failure = match self.attempt(target, body, reader, output).await {
                Ok(draft) if draft.is_empty() => emptiness(target, &draft).into(),
                Ok(draft) => {
                    let mut notes = notes.lock();
                    notes.last_call = Some(Observation::success());
                    notes.bare_close = draft.bare_close;
                    // Only now is it known that the refusals were read rightly.
                    for lesson in budget.lessons.into_iter().map(|remedy| (target.effort, remedy)) {
                        if !notes.remedies.contains(&lesson) {
                            notes.remedies.push(lesson);
                        }
                    }
                    let usage = draft.usage;
                    let (message, finish) = draft.into_message(target.origin(), request.messages);
                    return Ok(Reply { message, finish, usage, runtime: target.runtime() });
                }
                Err(failure) => failure,
            };
            if let Some(observation) = Observation::of_call(&failure) {
                notes.lock().last_call = Some(observation);
            }
            if let ModelError::ContextOverflow { limit: Some(limit), .. } = failure.error {
                notes.lock().context_limit = Some(limit);
            }
            if let Some(remedy) = budget.remedy(&failure, &tuning, request) {
                remedy.apply(&mut tuning);
                if let Some(notice) = remedy.notice() {
                    output.status(StatusKind::Retry, format!("{}; {notice}", failure.error));
                }
                continue;
            }
            let wait = budget.wait(target, &failure)?;
            tuning.nudge |= matches!(failure.error, ModelError::Empty(_));
            let seconds = wait.as_secs_f64();
            output.status(
                StatusKind::Retry,
                format!("{}; trying again in {seconds:.1} s", failure.error),
            );
            tokio::time::sleep(wait).await;
        }
    }
}

fn emptiness(target: &Target, draft: &Draft) -> ModelError {
    match draft.finish {
        Some(Finish::Filtered) => {
            ModelError::Rejected(format!("the content filter of {target} blocked the reply"))
        }
        Some(Finish::Length) => ModelError::Rejected(format!(
            "{target} used up its output before it answered; raise model.max_tokens or lower agent.reasoning_effort"
        )),
        _ => ModelError::Empty(format!("{target} finished without an answer")),
    }
}

/// How much more one call may ask of one target.
#[derive(Default)]
struct Budget {
    max_retries: u32,
    retries: u32,
    timeouts: u32,
    empties: u32,
    remedies: u32,
    /// The remedies to remember if the call succeeds.
    lessons: Vec<Remedy>,
}

impl Budget {
    fn remedy(
        &mut self,
        failure: &Failure,
        tuning: &Tuning,
        request: &Request<'_>,
    ) -> Option<Remedy> {
        let remedy = failure.complaint.remedy(tuning, request.messages.iter().any(has_image))?;
        let fits = match failure.status? {
            400 | 402 | 413 | 422 => true,
            // OpenRouter refuses images with 404, and llama.cpp gives its template's errors 500.
            404 | 500 => matches!(remedy, Remedy::NoImages | Remedy::AlternateRoles),
            _ => false,
        };
        if !fits || !spend(&mut self.remedies, MAX_REMEDIES) {
            return None;
        }
        self.lessons.extend(remedy.lasts().then_some(remedy));
        Some(remedy)
    }

    /// How long to wait before trying again, or the error to give up with.
    fn wait(&mut self, target: &Target, failure: &Failure) -> Result<Duration, ModelError> {
        let mut error = failure.error.clone();
        let (allowed, least) = match error {
            ModelError::Empty(_) if spend(&mut self.empties, MAX_EMPTY_RETRIES) => {
                return Ok(Duration::ZERO);
            }
            ModelError::Timeout(_) => (spend(&mut self.timeouts, MAX_TIMEOUT_RETRIES), None),
            ModelError::RateLimited(_) => (true, target.rate_limit_delay),
            ModelError::Unavailable(_) => (true, None),
            _ => (false, None),
        };
        let backoff = FIRST_BACKOFF.saturating_mul(2u32.saturating_pow(self.retries)).min(MAX_WAIT);
        if !allowed || !spend(&mut self.retries, self.max_retries) {
            return Err(error);
        }
        match failure.retry_after {
            Some(asked) if asked > MAX_WAIT => {
                if let Some(text) = error.text_mut() {
                    text.push_str(&format!("; it asks for a wait of {} s", asked.as_secs()));
                }
                Err(error)
            }
            Some(asked) => Ok(asked),
            // Jitter keeps runs that failed together from coming back together.
            None => Ok(backoff.mul_f64(0.5 + fastrand::f64() / 2.0).max(least.unwrap_or_default())),
        }
    }
}

fn spend(used: &mut u32, limit: u32) -> bool {
    *used = used.saturating_add(1);
    *used <= limit
}

fn has_image(message: &Message) -> bool {
    match message {
        Message::System { content } | Message::User { content } => {
            content.iter().any(|part| matches!(part, Part::Image { .. }))
        }
        Message::Tool { images, .. } => !images.is_empty(),
        Message::Assistant { .. } => false,
    }
}
