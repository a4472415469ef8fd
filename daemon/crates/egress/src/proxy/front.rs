//! Reads a client's requests, and answers those that go no further.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use http::header::{CONTENT_TYPE, PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use http::uri::Scheme;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio::sync::{Mutex, OwnedSemaphorePermit, SetOnce};
use tokio_util::sync::CancellationToken;

use super::forward::{Failure, Forwarder, Target};
use super::listen::Door;
use super::{Body, Stream, tunnel};
use crate::secrets::basic_login;
use crate::{Destination, NetError};

/// How long a connection may stay silent between requests.
pub(super) const IDLE_TIMEOUT: Duration = Duration::from_secs(120);

/// What a connection goes on to do once it no longer speaks HTTP.
pub(super) type Sequel = BoxFuture<'static, ()>;

pub(super) struct Reply {
    pub response: Response<Body>,
    pub sequel: Option<Sequel>,
}

/// What answers the requests of one connection. An error closes it.
trait Handler: Send + 'static {
    fn handle(
        &mut self,
        request: Request<Incoming>,
    ) -> impl Future<Output = io::Result<Reply>> + Send;
}

async fn serve_http(client: Box<dyn Stream>, handler: impl Handler) {
    let shared = Arc::new(Mutex::new((handler, None)));
    let service = service_fn(|request| {
        let shared = shared.clone();
        async move {
            let (handler, sequel) = &mut *shared.lock().await;
            let reply = handler.handle(request).await?;
            *sequel = reply.sequel;
            io::Result::Ok(reply.response)
        }
    });
    let mut builder = http1::Builder::new();
    builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).auto_date_header(false);
    builder.preserve_header_case(true).title_case_headers(true);
    let served = builder.serve_connection(TokioIo::new(client), service).with_upgrades().await;
    let sequel = shared.lock().await.1.take();
    if let (Ok(()), Some(sequel)) = (served, sequel) {
        sequel.await;
    }
}

/// Serves a connection to the proxy itself.
pub(super) async fn serve(door: Door, client: TcpStream) {
    let revoked = Arc::new(SetOnce::new());
    let entrance = Entrance { door, revoked: revoked.clone(), admitted: None };
    tokio::select! {
        () = serve_http(Box::new(client), entrance) => {}
        () = async { revoked.wait().await.cancelled().await } => {}
    }
}

/// Serves the requests inside a tunnel, all of which must be for its host.
pub(super) fn serve_tunnel(
    client: Box<dyn Stream>,
    forwarder: Forwarder,
    target: Target,
) -> Sequel {
    Box::pin(serve_http(client, Tunnelled { forwarder, target }))
}

struct Tunnelled {
    forwarder: Forwarder,
    target: Target,
}

impl Handler for Tunnelled {
    async fn handle(&mut self, request: Request<Incoming>) -> io::Result<Reply> {
        if request.method() == Method::CONNECT {
            return Ok(text(StatusCode::METHOD_NOT_ALLOWED, "a tunnel cannot hold another"));
        }
        forward(&mut self.forwarder, &self.target, request).await
    }
}

struct Entrance {
    door: Door,
    revoked: Arc<SetOnce<CancellationToken>>,
    admitted: Option<(Forwarder, OwnedSemaphorePermit)>,
}

impl Handler for Entrance {
    async fn handle(&mut self, mut request: Request<Incoming>) -> io::Result<Reply> {
        let (forwarder, _) = match &mut self.admitted {
            Some(admitted) => admitted,
            none => {
                let Some(ticket) = self.door.ticket(password(&request).as_deref()) else {
                    return Ok(ask_for_password());
                };
                let Ok(permit) = ticket.proxy.connections.clone().try_acquire_owned() else {
                    let why = "this session has too many connections open";
                    return Ok(text(StatusCode::SERVICE_UNAVAILABLE, why));
                };
                let _ = self.revoked.set(ticket.revoked);
                none.insert((Forwarder::new(ticket.proxy, None), permit))
            }
        };
        let Some(target) = target(&request) else {
            let why = "this is a proxy: send CONNECT HOST:PORT, or a whole http or https URL";
            return Ok(text(StatusCode::BAD_REQUEST, why));
        };
        if request.method() != Method::CONNECT {
            return forward(forwarder, &target, request).await;
        }
        let (proxy, to) = (forwarder.proxy.clone(), target.to);
        let server = match proxy.guard().open(&to, false).await {
            Ok(server) => server,
            Err(error) => return Ok(explain(forwarder, &error)),
        };
        let upgrade = hyper::upgrade::on(&mut request);
        let sequel = async move {
            if let Ok(client) = upgrade.await {
                let inspect = server.policy.is_walled() || server.policy.is_bound(&to);
                tunnel::run(proxy, Box::new(TokioIo::new(client)), to, server, inspect).await;
            }
        };
        Ok(Reply { response: Response::default(), sequel: Some(Box::pin(sequel)) })
    }
}

async fn forward(
    forwarder: &mut Forwarder,
    target: &Target,
    request: Request<Incoming>,
) -> io::Result<Reply> {
    match forwarder.send(target, request).await {
        Ok(reply) => Ok(reply),
        // The client then does what it would with no proxy, such as trying again.
        Err(Failure::Broken(error)) => Err(error),
        Err(Failure::NotSent(error)) => {
            let reply = explain(forwarder, &error);
            // A script that waits for its own server would take any reply as that server's.
            let is_down = matches!(
                error,
                NetError::Connect { .. }
                    | NetError::Wall { reason: hermes_core::NetworkRefusal::Loopback, .. }
            );
            if is_down && target.to.is_loopback() && !target.tls {
                return Err(io::ErrorKind::ConnectionRefused.into());
            }
            Ok(reply)
        }
    }
}

fn target(request: &Request<Incoming>) -> Option<Target> {
    let uri = request.uri();
    let tls = match uri.scheme() {
        None if request.method() == Method::CONNECT => true,
        Some(scheme) if *scheme == Scheme::HTTPS => true,
        Some(scheme) if *scheme == Scheme::HTTP => false,
        _ => return None,
    };
    let address = uri.authority()?.as_str().rsplit('@').next()?;
    Some(Target { to: Destination::parse(address, if tls { 443 } else { 80 })?, tls })
}

fn password(request: &Request<Incoming>) -> Option<String> {
    let (_, login) = basic_login(request.headers().get(PROXY_AUTHORIZATION)?.to_str().ok()?)?;
    Some(login.split_once(':')?.1.to_owned())
}

fn ask_for_password() -> Reply {
    let why = "use the proxy URL in $https_proxy, with its password";
    let mut reply = text(StatusCode::PROXY_AUTHENTICATION_REQUIRED, why);
    let challenge = HeaderValue::from_static("Basic realm=\"hermesd\"");
    reply.response.headers_mut().insert(PROXY_AUTHENTICATE, challenge);
    reply
}

/// Few clients show the body of a proxy's refusal, so the model gets a note of it too.
fn explain(forwarder: &Forwarder, error: &NetError) -> Reply {
    forwarder.proxy.guard().note(error);
    let is_refusal = matches!(error, NetError::Wall { .. });
    text(if is_refusal { StatusCode::FORBIDDEN } else { StatusCode::BAD_GATEWAY }, error)
}

fn text(status: StatusCode, message: impl std::fmt::Display) -> Reply {
    let body = Full::from(format!("hermesd: {message}\n")).map_err(|never| match never {});
    let mut response = Response::new(body.boxed_unsync());
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("text/plain"));
    Reply { response, sequel: None }
}
