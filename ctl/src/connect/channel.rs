//! The channel that every command's client uses, to the socket or to a server.

use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::{MapOk, TryFutureExt};
use tonic::body::Body;
use tonic::codegen::http::{HeaderValue, Request, Response, Uri, header};
use tonic::transport::channel::ResponseFuture;
use tower::Service;

type Inner = tonic::transport::Channel;

#[derive(Clone)]
pub struct Channel {
    inner: Inner,
    login: Option<Arc<Login>>,
}

/// What each request to a server needs.
pub struct Login {
    pub authorization: HeaderValue,
    /// The path of the server's URL, such as `/p/work`.
    pub prefix: String,
}

impl Channel {
    pub fn new(inner: Inner, login: Option<Login>) -> Self {
        Self { inner, login: login.map(Arc::new) }
    }
}

impl Service<Request<Body>> for Channel {
    type Response = Response<Body>;
    type Error = tonic::transport::Error;
    type Future = MapOk<ResponseFuture, fn(Response<Body>) -> Response<Body>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Self::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        if let Some(Login { authorization, prefix }) = self.login.as_deref()
            // Both parts have been parsed as paths already.
            && let Ok(uri) = Uri::try_from(format!("{prefix}{}", request.uri().path()))
        {
            *request.uri_mut() = uri;
            request.headers_mut().insert(header::AUTHORIZATION, authorization.clone());
        }
        self.inner.call(request).map_ok(without_error_page)
    }
}

/// tonic would read a proxy's error page as a message, and complain of that instead of the status.
fn without_error_page(response: Response<Body>) -> Response<Body> {
    if response.status().is_success() { response } else { response.map(|_| Body::empty()) }
}
