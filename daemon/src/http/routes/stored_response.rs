//! A response apart from the request that made it: in the background, or read again later.

use axum::Json;
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use hermes_runs::{Run, Status, Submission, UserRuns};

use super::response_items::{Envelope, ResponseDraft, WHOLE};
use super::response_object::ResponseObject;
use super::response_stream::{Rejoinable, ResponseStream};
use crate::http::error::{ApiError, Result};
use crate::http::extract::{Caller, Id};
use crate::http::sse::{self, Pace};
use crate::http::{images, turn};

pub struct Stored {
    id: String,
    run: Run,
    pub envelope: Envelope,
}

impl Stored {
    pub async fn find(runs: &UserRuns, id: &str) -> Result<Self> {
        let stored = runs.responses().get(id).await?;
        let envelope = serde_json::from_value(stored.envelope).map_err(ApiError::internal)?;
        Ok(Self { id: stored.id, run: stored.run, envelope })
    }

    /// One that has not ended has no output yet.
    pub async fn object(self, runs: &UserRuns) -> Result<ResponseObject> {
        let is_queued = self.envelope.background && self.run.status == Status::Queued;
        let mut draft = ResponseDraft::new(self.id, &self.run, self.envelope);
        if self.run.status.is_terminal() {
            let mut events = images::inlined(runs.events(&self.run.id, None).await?);
            while let Some(event) = events.try_next().await? {
                draft.apply(event.kind);
            }
        }
        let object = draft.object(WHOLE);
        Ok(if is_queued { ResponseObject { status: "queued", ..object } } else { object })
    }

    /// Every frame is rendered again from the run's events, so that the numbers are the same.
    pub async fn follow(
        self,
        caller: &Caller,
        runs: &UserRuns,
        starting_after: Option<u64>,
    ) -> Result<Response> {
        if !self.envelope.background {
            return Err(ApiError::invalid(
                "stream",
                "needs a response made with `background: true`",
            ));
        }
        let events = images::inlined(runs.events(&self.run.id, None).await?);
        let pace = Pace { memory: caller.memory.clone(), is_stored: self.run.status.is_terminal() };
        Ok(sse::respond(events, Some(pace), self.renderer(starting_after)))
    }

    fn renderer(self, starting_after: Option<u64>) -> Rejoinable {
        let draft = ResponseDraft::new(self.id, &self.run, self.envelope);
        ResponseStream::new(draft, starting_after).into()
    }
}

/// Starts a response in the background. It is on disk before this answers.
pub async fn start(
    runs: &UserRuns,
    submission: Submission,
    id: String,
    envelope: Envelope,
) -> Result<Response> {
    let (accepted, headers) = turn::submit(runs, submission).await?;
    let stored = Stored { id: accepted.response_id.unwrap_or(id), run: accepted.run, envelope };
    if stored.envelope.streamed {
        let stream = sse::respond(images::inlined(accepted.events), None, stored.renderer(None));
        return Ok((headers, stream).into_response());
    }
    Ok((headers, Json(stored.object(runs).await?)).into_response())
}

/// Stops a background response, and returns it once it has ended.
#[utoipa::path(
    post,
    path = "/v1/responses/{response_id}/cancel",
    params(("response_id" = String, Path)),
    responses((status = 200, description = "The response", body = ResponseObject))
)]
pub async fn response_cancel(caller: Caller, Id(id): Id) -> Result<Json<ResponseObject>> {
    let runs = caller.runs().await?;
    let stored = Stored::find(&runs, &id).await?;
    if !stored.envelope.background {
        return Err(ApiError::bad_request(format!(
            "Only a response made with `background: true`, under gateway.api_server.openai_fields, \
             can be cancelled. To stop this one: POST /v1/runs/{}/stop",
            stored.run.id
        )));
    }
    runs.stop(&stored.run.id).await?;
    let run = runs.wait(&stored.run.id).await?;
    let _permit = caller.memory.read_permit().await;
    Ok(Json(Stored { run, ..stored }.object(&runs).await?))
}
