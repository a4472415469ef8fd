//! The scripted model's HTTP side.

use std::collections::VecDeque;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, HeaderName, StatusCode, Uri};
use axum::response::Response;
use axum::serve::ListenerExt;
use bytes::Bytes;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio_util::sync::CancellationToken;

use super::history::{self, Protocol};
use super::recorded::Recorded;
use super::render::{self, Frame, Style};
use super::step::{Pause, Step};
use super::strict::Provider;

const BACKLOG: u32 = 4096;
/// Between pings, and for what was written to leave before the connection is broken.
const BEAT: Duration = Duration::from_millis(20);

pub(super) struct State {
    pub steps: Mutex<VecDeque<Step>>,
    pub answer: Box<dyn Fn(&Recorded) -> Step + Send + Sync>,
    pub listing: Mutex<Option<Step>>,
    pub imitated: Mutex<Option<Provider>>,
    pub log: Mutex<Log>,
}

#[derive(Default)]
pub(super) struct Log {
    pub requests: Vec<Recorded>,
    pub listings: Vec<Recorded>,
    pub rejections: Vec<String>,
    pub refusals: Vec<String>,
    pub open: usize,
}

pub(super) fn spawn(state: Arc<State>, stop: CancellationToken) -> SocketAddr {
    let (bound, address) = std::sync::mpsc::sync_channel(1);
    std::thread::spawn(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.expect("start a runtime").block_on(async {
            let socket = TcpSocket::new_v4().expect("open a socket");
            socket.bind(([127, 0, 0, 1], 0).into()).expect("bind to loopback");
            let listener = socket.listen(BACKLOG).expect("listen");
            bound
                .send(listener.local_addr().expect("read the address"))
                .expect("report the address");
            let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
            let handle =
                move |uri, headers, body| std::future::ready(answer(&state, uri, headers, body));
            let router = Router::new().fallback(handle).layer(DefaultBodyLimit::disable());
            stop.run_until_cancelled(axum::serve(listener, router).into_future()).await;
        });
    });
    address.recv().expect("start the scripted model")
}

fn answer(state: &Arc<State>, uri: Uri, headers: HeaderMap, bytes: Bytes) -> Response {
    let protocol = Protocol::of_path(uri.path());
    let body: Value = serde_json::from_slice(&bytes).unwrap_or_default();
    let entries = protocol.map(|protocol| history::read(protocol, &body)).unwrap_or_default();
    let request = Recorded {
        path: uri.to_string(),
        body: body.into(),
        size: bytes.len(),
        headers,
        entries: entries.into(),
    };
    let imitated = *state.imitated.lock();
    let style = imitated.map(|provider| provider.style(&request)).unwrap_or_default();
    let step = match protocol {
        Some(protocol) => complete(state, protocol, request),
        None if uri.path().ends_with("/models") => list_models(state, request),
        None => Step::error(404, "no such route"),
    };
    reply(state.clone(), protocol.unwrap_or(Protocol::Chat), style, step)
}

fn complete(state: &State, protocol: Protocol, request: Recorded) -> Step {
    let step = match history::check(&request.entries) {
        Ok(()) => refusal(state, protocol, &request).unwrap_or_else(|| {
            let scripted = state.steps.lock().pop_front();
            scripted.unwrap_or_else(|| (state.answer)(&request))
        }),
        Err(fault) => {
            state.log.lock().rejections.push(fault.clone());
            Step::error(400, &format!("malformed history: {fault}"))
        }
    };
    state.log.lock().requests.push(request);
    step
}

fn refusal(state: &State, protocol: Protocol, request: &Recorded) -> Option<Step> {
    let provider = (*state.imitated.lock())?;
    let message = provider.check(protocol, request).err()?;
    let step = Step::http(400, provider.error_body(&message).to_string());
    state.log.lock().refusals.push(message);
    Some(step)
}

fn list_models(state: &State, request: Recorded) -> Step {
    state.log.lock().listings.push(request);
    state.listing.lock().clone().unwrap_or_else(|| {
        let models = ["scripted", "scripted-large"].map(|id| json!({"id": id, "object": "model"}));
        Step::http(200, json!({"object": "list", "data": models}).to_string())
    })
}

fn reply(state: Arc<State>, protocol: Protocol, style: Style, step: Step) -> Response {
    let mut headers = HeaderMap::new();
    let content_type = [("content-type".to_owned(), "text/event-stream".to_owned())];
    for (name, value) in content_type.iter().chain(&step.headers) {
        let name: HeaderName = name.parse().expect("a valid header name");
        headers.insert(name, value.parse().expect("a valid header value"));
    }
    let status = StatusCode::from_u16(step.status).expect("a valid status");
    state.log.lock().open += 1;
    let playback =
        Playback { state, protocol, frames: render::frames(protocol, style, step).into() };
    let stream = futures_util::stream::unfold(playback, async |mut playback| {
        Some((playback.next().await?, playback))
    });
    let mut response = Response::new(Body::from_stream(stream));
    *response.status_mut() = status;
    *response.headers_mut() = headers;
    response
}

struct Playback {
    state: Arc<State>,
    protocol: Protocol,
    frames: VecDeque<Frame>,
}

impl Playback {
    async fn next(&mut self) -> Option<io::Result<Bytes>> {
        loop {
            match self.frames.pop_front()? {
                Frame::Data(bytes) => return Some(Ok(bytes)),
                Frame::Pause(Pause::Until(gate)) => gate.cancelled().await,
                Frame::Pause(Pause::For(duration)) => tokio::time::sleep(duration).await,
                Frame::Pause(Pause::Pings) => {
                    tokio::time::sleep(BEAT).await;
                    self.frames.push_front(Frame::Pause(Pause::Pings));
                    return Some(Ok(render::ping(self.protocol)));
                }
                Frame::Pause(Pause::Flood(bytes)) => {
                    tokio::task::yield_now().await;
                    self.frames.push_front(Frame::Pause(Pause::Flood(bytes.clone())));
                    return Some(Ok(bytes));
                }
                Frame::Pause(Pause::CutOff) => {
                    tokio::time::sleep(BEAT).await;
                    return Some(Err(io::Error::other("cut off by the script")));
                }
            }
        }
    }
}

impl Drop for Playback {
    fn drop(&mut self) {
        self.state.log.lock().open -= 1;
    }
}
