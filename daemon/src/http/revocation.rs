//! Ends a request, and the reply that it is sending, when its key stops being valid.

use std::pin::Pin;
use std::task::{Context, Poll};

use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse, FusedFuture};
use hermes_access::{AuthError, Authenticated};
use hyper::body::{Body as HttpBody, Frame, SizeHint};

use super::error::ApiError;

const ENDED: &str = "This key or token is no longer valid.";

pub(super) async fn while_valid(
    caller: Option<Authenticated>,
    respond: impl Future<Output = Response>,
) -> Response {
    let Some(caller) = caller.filter(Authenticated::may_end) else { return respond.await };
    let mut ended = caller.ended().boxed().fuse();
    tokio::select! {
        biased;
        () = &mut ended => ApiError::from(AuthError::Denied(ENDED.into())).into_response(),
        response = respond => response.map(|inner| Body::new(Revocable { inner, ended })),
    }
}

struct Revocable {
    inner: Body,
    ended: Fuse<BoxFuture<'static, ()>>,
}

impl HttpBody for Revocable {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        // An error breaks the stream off, so that no client takes it for a whole one.
        if self.ended.is_terminated() || self.ended.poll_unpin(cx).is_ready() {
            return Poll::Ready(Some(Err(axum::Error::new(ENDED))));
        }
        Pin::new(&mut self.inner).poll_frame(cx)
    }

    fn is_end_stream(&self) -> bool {
        self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.inner.size_hint()
    }
}
