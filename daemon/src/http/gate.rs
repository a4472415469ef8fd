//! The checks that come before any route, in order: profile, origin, size, key.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use hermes_config::keys::api;
use hermes_config::{Config, Snapshot};
use hermes_runs::Runtime;
use http::{HeaderMap, Method, StatusCode, Uri, header};
use http_body_util::BodyExt;
use hyper::body::Body as _;
use serde_json::json;
use tower::ServiceExt;

use super::connection::Respond;
use super::extract::{Access, Caller};
use super::slots::Slot;
use super::{body, headers, routes};

/// What one listener serves.
#[derive(Clone)]
pub(super) struct Site {
    pub config: Config,
    pub runtime: Arc<Runtime>,
    /// The profile that owns the port.
    pub profile: Arc<str>,
}

impl Respond for Site {
    async fn respond(self, mut request: Request, slot: Arc<Slot>) -> Response {
        let mut response = match self.addressed_profile(request.uri_mut()) {
            Some(snapshot) => self.check_origin(request, snapshot, &slot).await,
            None => {
                (StatusCode::NOT_FOUND, Json(json!({"error": "No such profile is served here."})))
                    .into_response()
            }
        };
        headers::add_security(response.headers_mut());
        response
    }
}

impl Site {
    /// The settings of the profile that `uri` is for. Takes the `/p/NAME` off it.
    fn addressed_profile(&self, uri: &mut Uri) -> Option<Arc<Snapshot>> {
        let snapshot_of = |name: &str| Some(self.config.profiles().borrow().get(name)?.snapshot());
        let own = snapshot_of(&self.profile)?;
        let Some(prefixed) =
            uri.path_and_query().and_then(|target| target.as_str().strip_prefix("/p/"))
        else {
            return Some(own);
        };
        let (name, rest) = prefixed.split_at(prefixed.find('/')?);
        let addressed = match name == &*self.profile {
            true => own,
            false => snapshot_of(name).filter(|_| own.get(&api::MULTIPLEX_PROFILES))?,
        };
        *uri = rest.parse().ok()?;
        Some(addressed)
    }

    async fn check_origin(
        self,
        request: Request,
        snapshot: Arc<Snapshot>,
        slot: &Arc<Slot>,
    ) -> Response {
        let is_preflight = request.method() == Method::OPTIONS;
        let allowed = match request.headers().get(header::ORIGIN) {
            None if !is_preflight => return self.route(request, snapshot, slot).await,
            origin => origin.and_then(|origin| {
                headers::allowed_origin(origin, &snapshot.get(&api::CORS_ORIGINS))
            }),
        };
        let Some(allowed) = allowed else { return StatusCode::FORBIDDEN.into_response() };
        if is_preflight {
            let mut reply = HeaderMap::new();
            headers::add_cors(&mut reply, allowed);
            headers::allow_requested(&mut reply, request.headers());
            return reply.into_response();
        }
        let mut response = self.route(request, snapshot, slot).await;
        headers::add_cors(response.headers_mut(), allowed);
        response
    }

    /// The verdict on the key travels with the request, since an unknown route is a 404 without
    /// one.
    async fn route(
        self,
        mut request: Request,
        snapshot: Arc<Snapshot>,
        slot: &Arc<Slot>,
    ) -> Response {
        if request.body().size_hint().lower() > body::MAX_BODY_BYTES as u64 {
            return body::too_large().into_response();
        }
        let (access, hold) = match has_key(request.headers(), &snapshot).then(|| slot.hold()) {
            None => (Access::Denied, None),
            Some(None) => (Access::Overloaded, None),
            Some(hold) => (Access::Granted(Caller { runtime: self.runtime, snapshot }), hold),
        };
        request.extensions_mut().insert(access);
        let Ok(response) = routes::router().oneshot(request).await;
        // The closure is there to own the hold for as long as the body is being sent.
        response.map(|body| {
            Body::new(body.map_err(move |error| {
                let _ = &hold;
                error
            }))
        })
    }
}

fn has_key(headers: &HeaderMap, snapshot: &Snapshot) -> bool {
    let sent = headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    match (sent.map(str::from_utf8), snapshot.api_key()) {
        (Some(Ok(sent)), Ok(key)) => key.matches(sent.trim()) && snapshot.get(&api::ENABLED),
        _ => false,
    }
}
