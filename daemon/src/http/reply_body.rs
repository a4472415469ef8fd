//! A reply on its way to the client, counted against the memory budget.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use axum::body::{Body, Bytes};
use hyper::body::{Body as HttpBody, Frame, SizeHint};

use super::connection_limit::Busy;
use super::memory::{Budget, FREE_BYTES, Lease, PROGRESS_BYTES};

pub(super) struct ReplyBody {
    inner: Body,
    /// What is left of a large frame. It is handed on in pieces, which shows the client's progress.
    unsent: Option<(Bytes, Lease)>,
    memory: Arc<Budget>,
    connection: Busy,
}

impl ReplyBody {
    pub fn new(inner: Body, memory: Arc<Budget>, connection: Busy) -> Self {
        Self { inner, unsent: None, memory, connection }
    }
}

impl HttpBody for ReplyBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let (mut unsent, lease) = match self.unsent.take() {
            Some(unsent) => unsent,
            None => {
                let frame = ready!(Pin::new(&mut self.inner).poll_frame(cx));
                let data = frame.as_ref().and_then(|frame| frame.as_ref().ok()?.data_ref());
                let Some(large) = data.filter(|data| data.len() > FREE_BYTES) else {
                    return Poll::Ready(frame);
                };
                (large.clone(), self.memory.count(large.len(), self.connection.eviction()))
            }
        };
        // A copy, as a slice would keep the whole frame in memory after its lease has ended.
        let piece = Bytes::copy_from_slice(&unsent.split_to(unsent.len().min(PROGRESS_BYTES)));
        lease.renew();
        self.unsent = (!unsent.is_empty()).then_some((unsent, lease));
        Poll::Ready(Some(Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.unsent.is_none() && self.inner.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        let unsent = self.unsent.as_ref().map_or(0, |(bytes, _)| bytes.len() as u64);
        let exact = self.inner.size_hint().exact();
        exact.map_or_else(SizeHint::default, |rest| SizeHint::with_exact(rest + unsent))
    }
}
