//! One HTTP exchange with a provider.

use std::time::Duration;

use reqwest::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, Response, Url};
use tokio::time::{Instant, timeout, timeout_at};

use crate::error::ModelError;
use crate::failure::Failure;
use crate::models::Models;
use crate::output::Output;
use crate::target::Target;
use crate::wire::{Draft, Fault, Reader};

const MAX_ERROR_BYTES: usize = 64 << 10;
/// For what is left once the outcome is known: an error's body, or the usage and the stream's end.
const LINGER: Duration = Duration::from_secs(5);
/// More than this is parsed on a thread that may block.
const MAX_INLINE_BYTES: usize = 64 << 10;
/// Other tasks get a turn after this much, however fast the reply comes.
const BYTES_BETWEEN_YIELDS: usize = 16 << 10;
const SESSION_HEADER: &str = "x-opencode-session";

pub(crate) struct Post {
    pub url: Url,
    pub body: String,
    /// Names the conversation, for a provider that requires it.
    pub session: Option<String>,
}

impl Models {
    pub(crate) async fn attempt(
        &self,
        target: &Target,
        post: Post,
        mut reader: Reader,
        output: &mut Output<'_>,
    ) -> Result<Draft, Failure> {
        let mut clock = Clock::start(target);
        let mut request = Box::pin(self.client(target)).await?.post(post.url);
        if let Some(session) = post.session {
            request = request.header(SESSION_HEADER, session);
        }
        let request = request.header(CONTENT_TYPE, "application/json").body(post.body);
        let sent = timeout_at(clock.deadline(), Box::pin(self.send(target, request))).await;
        let mut response = sent.map_err(|_| clock.expired())??;
        // They would hold on to a whole read buffer for as long as the reply streams.
        drop(std::mem::take(response.headers_mut()));

        let mut since_yield = 0;
        while !reader.draft.ended {
            let finished = reader.draft.finish.is_some();
            let deadline = if finished { clock.last_output() + LINGER } else { clock.deadline() };
            let bytes = match timeout_at(deadline, response.chunk()).await {
                // A flood of keep-alives is always ready, and would never let the timer fire.
                Ok(Ok(Some(bytes))) if Instant::now() < deadline => bytes,
                Ok(Ok(None) | Err(_)) => break,
                _ if finished => break,
                _ => return Err(clock.expired()),
            };
            since_yield += bytes.len();
            let (before, size) = (reader.draft.progress, reader.pending() + bytes.len());
            // Boxed, as its copies of the reader would take room between the chunks too.
            let push = move |reader: &mut Reader| reader.push(&bytes);
            reader = Box::pin(read(target, reader, size, push, output)).await?;
            if reader.draft.progress > before || reader.draft.finish.is_some() != finished {
                clock.output = Some(Instant::now());
            }
            if since_yield > BYTES_BETWEEN_YIELDS {
                since_yield = 0;
                tokio::task::yield_now().await;
            }
        }
        let size = reader.pending() + reader.draft.progress;
        let reader = Box::pin(read(target, reader, size, Reader::finish, output)).await?;
        // A connection is used again only if its body was read to the end.
        tokio::spawn(timeout(
            LINGER,
            async move { read_body(&mut response, MAX_ERROR_BYTES).await },
        ));
        Ok(reader.draft)
    }

    /// Sends `request` with the target's headers. Any status but success is a failure.
    pub(crate) async fn send(
        &self,
        target: &Target,
        request: RequestBuilder,
    ) -> Result<Response, Failure> {
        let mut response = request
            .headers(target.key_headers())
            .headers(target.headers.clone())
            .send()
            .await
            .map_err(|error| {
                let failure = Failure::unreachable(target, error);
                if matches!(failure.error, ModelError::NotConfigured(_)) {
                    self.forget_client(target);
                }
                failure
            })?;
        if response.status().is_success() {
            return Ok(response);
        }
        let body = timeout(LINGER, read_body(&mut response, MAX_ERROR_BYTES)).await;
        let status = response.status().as_u16();
        Err(Failure::of_response(target, status, response.headers(), &body.unwrap_or_default()))
    }
}

/// Takes a step that looks at about `size` bytes, and shows what it found.
async fn read(
    target: &Target,
    mut reader: Reader,
    size: usize,
    step: impl FnOnce(&mut Reader) -> Result<(), Fault> + Send + 'static,
    output: &mut Output<'_>,
) -> Result<Reader, Failure> {
    let work = move || (step(&mut reader), reader);
    let (outcome, mut reader) = if size <= MAX_INLINE_BYTES {
        work()
    } else {
        let done = tokio::task::spawn_blocking(work).await;
        done.map_err(|_| Failure::of_fault(target, Fault::Broken("could not be read")))?
    };
    for delta in std::mem::take(&mut reader.draft.deltas) {
        output.show(delta);
        tokio::task::coop::consume_budget().await;
    }
    outcome.map(|()| reader).map_err(|fault| Failure::of_fault(target, fault))
}

/// As much of the body as arrives, up to about `limit` bytes.
pub(crate) async fn read_body(response: &mut Response, limit: usize) -> Vec<u8> {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(bytes)) = response.chunk().await
    {
        body.extend_from_slice(&bytes);
    }
    body
}

struct Clock<'a> {
    target: &'a Target,
    started: Instant,
    /// When the model last produced something.
    output: Option<Instant>,
}

impl<'a> Clock<'a> {
    fn start(target: &'a Target) -> Self {
        Self { target, started: Instant::now(), output: None }
    }

    fn last_output(&self) -> Instant {
        self.output.unwrap_or(self.started)
    }

    fn deadline(&self) -> Instant {
        let limits = self.target.timeouts;
        let silence = if self.output.is_some() { limits.stall } else { limits.first_token };
        (self.last_output() + silence).min(self.started + limits.request)
    }

    fn expired(&self) -> Failure {
        let (target, limits) = (self.target, self.target.timeouts);
        let (what, limit, setting) = if self.deadline() == self.started + limits.request {
            ("did not finish in", limits.request, "request_timeout_seconds")
        } else if self.output.is_some() {
            ("stalled for", limits.stall, "stale_timeout_seconds")
        } else {
            ("sent no output in", limits.first_token, "first_token_timeout_seconds")
        };
        let seconds = limit.as_secs_f64();
        let text =
            format!("{target} {what} {seconds} s; if it is just slow, raise model.{setting}");
        ModelError::Timeout(text).into()
    }
}
