//! What the routes that start a turn have in common: their headers, and
//! following the turn to its end.

use std::time::Duration;

use axum::Json;
use axum::response::{IntoResponse, Response};
use futures_util::{Stream, StreamExt};
use hermes_config::keys::api;
use hermes_runs::{
    Accepted, Attachment, CallerGuard, Ending, Event, EventKind, Idempotency, Platform, Prompt,
    Reason, Run, Submission, UserRuns,
};
use hermes_store::Limit;
use http::{HeaderMap, StatusCode};
use serde::Serialize;
use sha2::Digest;

use super::body::Received;
use super::content::Calls;
use super::error::{ApiError, Result};
use super::extract::{Caller, header};
use super::headers::{IDEMPOTENCY_KEY, SESSION_ID, SESSION_KEY, set_text};
use super::images;
use super::sse::{self, Render};
use super::text::clip;
use super::turn_fields::present;
use super::wire::Unfinished;

/// How long the OpenAI routes share a finished result between equal requests.
const SHARED_RESULT_LIFETIME: Duration = Duration::from_secs(300);

/// System messages and instructions as one addition to the agent's prompt.
pub(super) fn instructions(texts: impl IntoIterator<Item = String>) -> Option<String> {
    present(Some(texts.into_iter().collect::<Vec<_>>().join("\n")))
}

pub(super) fn sent_calls(caller: &Caller) -> Calls {
    if caller.snapshot.get(&api::OPENAI_FIELDS) { Calls::Kept } else { Calls::LeftOut }
}

/// Of the body and the headers `names`. It is stored with runs, so the recipe must not change.
pub(super) fn fingerprint(
    body: &Received,
    headers: &HeaderMap,
    names: &[&'static str],
) -> Result<Vec<u8>> {
    let mut digest = body.hash.clone().unwrap_or_default();
    for name in names {
        digest.update("\n");
        digest.update(header(headers, name)?.unwrap_or_default());
    }
    Ok(digest.finalize().to_vec())
}

/// `Idempotency-Key` on an OpenAI route: equal requests share a run, and others simply get their
/// own.
pub(super) fn shared_result(
    route: &str,
    body: &Received,
    headers: &HeaderMap,
) -> Result<Option<Idempotency>> {
    if header(headers, IDEMPOTENCY_KEY)?.is_none() {
        return Ok(None);
    }
    let fingerprint = fingerprint(body, headers, &[IDEMPOTENCY_KEY, SESSION_ID, SESSION_KEY])?;
    // The space keeps it apart from the keys of `POST /v1/runs`.
    let key = format!("{route} {}", hex::encode(&fingerprint));
    Ok(Some(Idempotency { key, fingerprint, lifetime: SHARED_RESULT_LIFETIME }))
}

/// Refuses before the body is read, unless the request may be the retry of one that is running.
pub(super) async fn check_admission(runs: &UserRuns, headers: &HeaderMap) -> Result<()> {
    match runs.check_admission().await {
        Err(hermes_runs::Error::AtCapacity(_)) if headers.contains_key(IDEMPOTENCY_KEY) => Ok(()),
        checked => Ok(checked?),
    }
}

/// For the routes whose reply is the answer itself. JSON has no place for an image.
pub(super) fn showing_images(mut prompt: Prompt) -> Prompt {
    prompt.client.shows_images = prompt.options.output_schema.is_none();
    prompt
}

pub(super) fn submission(prompt: Prompt, headers: &HeaderMap) -> Result<Submission> {
    let mut submission = Submission::new(Platform::ApiServer, prompt);
    submission.session_key = header(headers, SESSION_KEY)?.map(str::to_owned);
    Ok(submission)
}

/// Submits a run, and returns it with the headers that name it.
pub(super) async fn submit(
    runs: &UserRuns,
    submission: Submission,
) -> Result<(Accepted, HeaderMap)> {
    let mut headers = HeaderMap::new();
    if let Some(key) = &submission.session_key {
        set_text(&mut headers, "x-hermes-session-key", key);
    }
    let accepted = runs.submit(submission).await;
    let accepted =
        accepted.map_err(|error| ApiError::from(error).blame_header("session key", SESSION_KEY))?;
    name_run(&mut headers, &accepted.run);
    if accepted.replayed {
        set_text(&mut headers, "idempotency-replayed", "true");
    }
    Ok((accepted, headers))
}

/// A run whose client waits for its end.
pub(super) struct Turn {
    accepted: Accepted,
    headers: HeaderMap,
}

/// A turn that has ended.
pub(super) struct Ended {
    pub run: Run,
    pub ending: Ending,
    headers: HeaderMap,
}

impl Turn {
    pub async fn start(
        caller: &Caller,
        runs: &UserRuns,
        mut submission: Submission,
        body: Received,
    ) -> Result<Self> {
        // A client that sends a key means to come back for the result.
        let outlives = submission.idempotency.is_some()
            || submission.attachment == Attachment::Watching
            || caller.snapshot.get(&api::ON_DISCONNECT) == api::OnDisconnect::Continue;
        submission.attachment = if outlives { Attachment::Watching } else { Attachment::Turn };
        let (accepted, headers) = submit(runs, submission).await?;
        drop(body);
        Ok(Self { accepted, headers })
    }

    pub fn run(&self) -> &Run {
        &self.accepted.run
    }

    pub fn response_id(&self) -> Option<&str> {
        self.accepted.response_id.as_deref()
    }

    /// Waits for the end, showing each event before it to `observe`.
    pub async fn finish(self, mut observe: impl FnMut(EventKind)) -> Result<Ended> {
        let Accepted { run, events, guard: _guard, .. } = self.accepted;
        let mut events = images::inlined(events);
        while let Some(event) = events.next().await {
            match event?.kind {
                EventKind::Finished(ending) => {
                    return Ok(Ended { run, ending, headers: self.headers });
                }
                kind => observe(kind),
            }
        }
        Err(ApiError::internal(format_args!("the events of {} have no end", run.id)))
    }

    pub fn stream(self, renderer: impl Render<EventKind>) -> Response {
        let Accepted { events, guard, .. } = self.accepted;
        (self.headers, sse::respond(kinds(events, guard), None, renderer)).into_response()
    }
}

/// Streams more of a run that an earlier request started.
pub(super) fn stream_again(
    run: &Run,
    events: impl Stream<Item = hermes_runs::Result<Event>> + Send + 'static,
    renderer: impl Render<EventKind>,
) -> Response {
    let mut headers = HeaderMap::new();
    name_run(&mut headers, run);
    (headers, sse::respond(kinds(events, CallerGuard::default()), None, renderer)).into_response()
}

fn name_run(headers: &mut HeaderMap, run: &Run) {
    set_text(headers, "x-hermes-session-id", &run.session_id);
    set_text(headers, "x-hermes-run-id", &run.id);
}

/// The turn's events. If they cannot be read, its client is told that it failed.
fn kinds(
    events: impl Stream<Item = hermes_runs::Result<Event>>,
    guard: CallerGuard,
) -> impl Stream<Item = EventKind> {
    images::inlined(events).map(move |event| {
        let _ = &guard;
        event.map(|Event { kind, .. }| kind).unwrap_or_else(|error| {
            let reason =
                Reason::Error { code: "session_db_unavailable".into(), message: error.to_string() };
            EventKind::Finished(Ending::new(reason))
        })
    })
}

impl Ended {
    /// Answers with `reply`, unless the turn failed: then nothing may look like an answer.
    pub fn respond(self, reply: impl Serialize) -> Response {
        let Self { ending, mut headers, .. } = self;
        let Some(unfinished) = Unfinished::of(&ending) else {
            return (headers, Json(reply)).into_response();
        };
        set_text(&mut headers, "x-hermes-completed", "false");
        set_text(&mut headers, "x-hermes-partial", &unfinished.partial.to_string());
        set_text(
            &mut headers,
            "x-hermes-error",
            &clip(&unfinished.error, 198).replace(|c: char| !c.is_ascii(), "?"),
        );
        if unfinished.partial && !matches!(ending.reason, Reason::Error { .. }) {
            return (headers, Json(reply)).into_response();
        }
        // OpenAI's libraries would otherwise send the turn again, and its tools would run again.
        set_text(&mut headers, "x-should-retry", "false");
        let (status, code) = match &ending.reason {
            Reason::Error { code, .. } if code == Limit::CODE => {
                (StatusCode::TOO_MANY_REQUESTS, Limit::CODE)
            }
            _ => (StatusCode::BAD_GATEWAY, "agent_incomplete"),
        };
        let error = ApiError::new(status, &unfinished.error).code(code);
        (headers, error.unfinished(unfinished)).into_response()
    }
}
