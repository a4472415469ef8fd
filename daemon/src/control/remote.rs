//! The same services for callers on the API's listener, who have shown a key there.

use std::sync::{Arc, OnceLock};

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use tonic::service::Routes;
use tower::ServiceExt;

use super::peer::Peer;
use super::scopes;
use crate::Daemon;

pub struct Remote {
    daemon: Arc<Daemon>,
    /// Made for the first caller.
    routes: OnceLock<Routes>,
}

impl Remote {
    pub fn new(daemon: Arc<Daemon>) -> Arc<Self> {
        Arc::new(Self { daemon, routes: OnceLock::new() })
    }

    pub async fn call(&self, peer: Peer, mut request: Request) -> Response {
        if let Err(status) = scopes::authorize(request.uri().path(), &peer.identity) {
            return status.into_http();
        }
        request.extensions_mut().insert(peer);
        let routes = self.routes.get_or_init(|| super::routes(&self.daemon).prepare());
        let Ok(response) = routes.clone().oneshot(request).await;
        response.map(Body::new)
    }
}
