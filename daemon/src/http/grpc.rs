//! gRPC on the API's listener. It passes the same gate, and shares the same memory budget.

use std::sync::Arc;

use axum::body::{Body, BodyDataStream, Bytes};
use axum::extract::Request;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use hermes_access::AuthError;
use http::{Version, header};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::connection::Client;
use super::extract::{Access, Caller};
use super::logins;
use super::memory::{Budget, FREE_BYTES, Lease, PROGRESS_BYTES};
use super::upload::{MAX_BODY_BYTES, TIMEOUT};
use crate::control::{Peer, Remote};

/// A message's flags and length.
const PREFIX_BYTES: usize = 5;

pub(super) fn is_call(request: &Request) -> bool {
    let kind = request.headers().get(header::CONTENT_TYPE);
    request.version() == Version::HTTP_2
        && kind.is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

pub(super) async fn call(
    remote: &Remote,
    access: Access,
    client: &Client,
    request: Request,
) -> Response {
    let refusal = match access {
        Access::Granted(Caller { identity, snapshot, memory, .. }) => {
            let peer = Peer::remote(identity, snapshot.profile(), &client.held);
            return remote.call(peer, request.map(|body| budgeted(body, memory))).await;
        }
        Access::Denied(AuthError::Denied(reason)) => Status::unauthenticated(reason),
        Access::Denied(AuthError::Unavailable(reason)) => Status::failed_precondition(reason),
        Access::Limited => Status::resource_exhausted(logins::TOO_MANY),
        Access::Overloaded => Status::resource_exhausted("too many calls are open; try again"),
    };
    refusal.into_http()
}

/// Lets each large message through only when there is room for it.
fn budgeted(body: Body, memory: Arc<Budget>) -> Body {
    let chunks = body.into_data_stream();
    let messages = Messages { chunks, memory, prefix: Vec::new(), missing: 0, lease: None };
    Body::from_stream(stream::try_unfold(messages, async |mut messages| {
        Ok::<_, Status>(messages.next().await?.map(|chunk| (chunk, messages)))
    }))
}

struct Messages {
    chunks: BodyDataStream,
    memory: Arc<Budget>,
    /// What has come of the next message's prefix.
    prefix: Vec<u8>,
    /// How much of the current message is still to come.
    missing: usize,
    lease: Option<(Lease, CancellationToken)>,
}

impl Messages {
    async fn next(&mut self) -> Result<Option<Bytes>, Status> {
        self.lease.take_if(|_| self.missing == 0);
        let chunk = match &self.lease {
            None => self.chunks.next().await,
            Some((_, revoked)) => {
                let next = timeout(TIMEOUT, revoked.run_until_cancelled(self.chunks.next())).await;
                next.ok().flatten().ok_or_else(|| Status::aborted("the request has stalled"))?
            }
        };
        let chunk = chunk.transpose().map_err(|error| Status::cancelled(error.to_string()))?;
        let mut rest = chunk.as_deref().unwrap_or_default();
        loop {
            let length = self.missing.min(rest.len());
            if self.missing / PROGRESS_BYTES > (self.missing - length) / PROGRESS_BYTES {
                self.lease.iter().for_each(|(lease, _)| lease.renew());
            }
            (self.missing, rest) = (self.missing - length, &rest[length..]);
            let Some((byte, after)) = rest.split_first() else { return Ok(chunk) };
            self.prefix.push(*byte);
            rest = after;
            if let Ok([_, length @ ..]) = <[u8; PREFIX_BYTES]>::try_from(&self.prefix[..]) {
                self.prefix.clear();
                self.begin(u32::from_be_bytes(length) as usize).await?;
            }
        }
    }

    async fn begin(&mut self, length: usize) -> Result<(), Status> {
        if length > MAX_BODY_BYTES {
            return Err(Status::resource_exhausted(format!(
                "the request is over {MAX_BODY_BYTES} bytes; send fewer or smaller files and images"
            )));
        }
        (self.missing, self.lease) = (length, None);
        if length > FREE_BYTES {
            let revoked = CancellationToken::new();
            let lease = timeout(TIMEOUT, self.memory.reserve(length, revoked.clone())).await;
            let busy = |_| Status::resource_exhausted("too many large requests are under way");
            self.lease = Some((lease.map_err(busy)?, revoked));
        }
        Ok(())
    }
}
