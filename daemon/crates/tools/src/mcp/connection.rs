//! One session with one server. This is the only file that knows rmcp; the rest sees JSON.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use hermes_config::Snapshot;
use hermes_process::{Child, ChildOutput, Spawn, Stdio};
use hermes_secret::{Masker, Secret};
use http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use rmcp::model::{ClientConfig, ClientRequest};
use rmcp::service::{
    ClientInitializeError, NotificationContext, PeerRequestOptions, RunningService, ServiceError,
};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{DynamicTransportError, StreamableHttpClientTransport};
use rmcp::{ClientHandler, Peer, RoleClient, ServiceExt};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::sync::Notify;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::settings::{Settings, Transport};
use crate::text::one_line;

const MAX_MESSAGE_BYTES: usize = 32 * 1024 * 1024;
const KEPT_STDERR_BYTES: usize = 400;

/// How long a server gets to leave by itself, or to finish its last words.
const GRACE: Duration = Duration::from_secs(1);
/// How long a server that let a call time out gets to show that it is alive.
const PING_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub(super) enum RequestError {
    #[error("the server answered with an error: {0}")]
    Refused(String),
    #[error("the server did not answer within {} s", .0.as_secs_f64())]
    TimedOut(Duration),
    #[error("the connection to the server was lost: {0}")]
    Lost(String),
    #[error("the run was stopped")]
    Stopped,
}

/// A handle for making requests.
#[derive(Clone)]
pub(super) struct Client {
    peer: Peer<RoleClient>,
    signals: Arc<Signals>,
}

#[derive(Default)]
struct Signals {
    tools_changed: Notify,
    lost: CancellationToken,
}

struct Handler(Arc<Signals>);

impl ClientHandler for Handler {
    async fn on_tool_list_changed(&self, _context: NotificationContext<RoleClient>) {
        self.0.tools_changed.notify_one();
    }

    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        config.client_info.name = "hermesd".to_owned();
        config.client_info.version = env!("CARGO_PKG_VERSION").to_owned();
        config
    }
}

impl Client {
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        limit: Duration,
        cancel: &CancellationToken,
    ) -> Result<Value, RequestError> {
        let request: ClientRequest =
            serde_json::from_value(json!({"method": method, "params": params}))
                .map_err(|error| RequestError::Refused(error.to_string()))?;
        let sent = timeout(
            limit,
            self.peer.send_cancellable_request(request, PeerRequestOptions::no_options()),
        )
        .await;
        let mut pending = sent
            .map_err(|_| RequestError::TimedOut(limit))?
            .map_err(|error| self.failure(error))?;
        let given_up = tokio::select! {
            biased;
            reply = &mut pending.rx => {
                let result = reply.unwrap_or(Err(ServiceError::TransportClosed)).map_err(|error| self.failure(error))?;
                return Ok(serde_json::to_value(result).unwrap_or_default());
            }
            () = self.signals.lost.cancelled() => return Err(self.failure(ServiceError::TransportClosed)),
            () = tokio::time::sleep(limit) => RequestError::TimedOut(limit),
            () = cancel.cancelled() => RequestError::Stopped,
        };
        let _ = timeout(GRACE, pending.cancel(Some(given_up.to_string()))).await;
        Err(given_up)
    }

    /// Gives up the connection if the server answers nothing at all, so that it is made anew.
    pub async fn drop_if_frozen(&self, limit: Duration, cancel: &CancellationToken) {
        let ping = self.request("ping", json!({}), limit.min(PING_TIMEOUT), cancel).await;
        if matches!(ping, Err(RequestError::TimedOut(_))) {
            self.signals.lost.cancel();
        }
    }

    /// Whether the server declared `capability`, such as `resources`.
    pub fn has(&self, capability: &str) -> bool {
        let declared =
            self.peer.peer_info().and_then(|info| serde_json::to_value(&info.capabilities).ok());
        declared.is_some_and(|declared| declared[capability].is_object())
    }

    pub fn is_lost(&self) -> bool {
        self.signals.lost.is_cancelled()
    }

    pub async fn lost(&self) {
        self.signals.lost.cancelled().await;
    }

    pub async fn tools_changed(&self) {
        self.signals.tools_changed.notified().await;
    }

    fn failure(&self, error: ServiceError) -> RequestError {
        let cause = match error {
            ServiceError::McpError(error) => return RequestError::Refused(error.message.into()),
            ServiceError::TransportClosed => "it closed".to_owned(),
            ServiceError::TransportSend(error) => transport_fault(error),
            other => return RequestError::Refused(other.to_string()),
        };
        self.signals.lost.cancel();
        RequestError::Lost(cause)
    }
}

/// The cause alone: never the address, which may carry a token in its path or query.
fn transport_fault(error: DynamicTransportError) -> String {
    match error.error.downcast::<StreamableHttpError<reqwest::Error>>().map(|error| *error) {
        Ok(StreamableHttpError::Client(error)) => hermes_model::describe_http_error(error),
        Ok(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => {
            "it refuses the request's credentials; put a valid token in `headers.Authorization`"
                .into()
        }
        Ok(other) => other.to_string(),
        Err(other) => other.to_string(),
    }
}

fn start_fault(error: hermes_process::Error) -> String {
    let advice =
        "; a service's PATH is not your shell's, so give the full path, or set PATH in .env";
    format!("{error}{}", if error.is_not_found() { advice } else { "" })
}

fn handshake_fault(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => transport_fault(error),
        ClientInitializeError::ConnectionClosed(_) => "it ended without an answer".to_owned(),
        other => other.to_string(),
    }
}

/// Owns a server's process and session. Call [`Connection::close`] whether or not it opened.
#[derive(Default)]
pub(super) struct Connection {
    child: Option<Child>,
    stderr: Arc<Mutex<String>>,
    stderr_reader: Option<JoinHandle<()>>,
    session: Option<(CancellationToken, JoinHandle<()>)>,
}

impl Connection {
    pub async fn open(
        &mut self,
        settings: &Settings,
        snapshot: &Snapshot,
    ) -> Result<Client, String> {
        let signals = Arc::new(Signals::default());
        let handler = Handler(signals.clone());
        let service = match &settings.transport {
            Transport::Stdio { command, args, env, cwd } => {
                let spawn = Spawn::new(command)
                    .args(args.iter().map(Secret::expose))
                    .envs(env.iter().map(|(name, value)| (name.as_str(), value.expose())))
                    .cwd(cwd.as_deref().or(snapshot.var("HOME")).unwrap_or("/"));
                self.open_stdio(handler, spawn, snapshot.masker()).await?
            }
            Transport::Http { url, headers } => open_http(handler, url, headers, snapshot).await?,
        };
        let client = Client { peer: service.peer().clone(), signals: signals.clone() };
        let stop = CancellationToken::new();
        let stopped = stop.clone();
        let task = tokio::spawn(async move {
            let _lost = signals.lost.clone().drop_guard();
            let cancel = service.cancellation_token();
            let mut ended = std::pin::pin!(service.waiting());
            if stopped.run_until_cancelled(&mut ended).await.is_none() {
                cancel.cancel();
                let _ = timeout(GRACE, ended).await;
            }
        });
        self.session = Some((stop, task));
        Ok(client)
    }

    async fn open_stdio(
        &mut self,
        handler: Handler,
        spawn: Spawn,
        masker: &Masker,
    ) -> Result<RunningService<RoleClient, Handler>, String> {
        let spawn = spawn.stdin(Stdio::Piped).stdout(Stdio::Piped).stderr(Stdio::Piped);
        let child = self.child.insert(hermes_process::spawn(spawn).await.map_err(start_fault)?);
        let (Some(input), Some(output), Some(errors)) =
            (child.take_stdin(), child.take_stdout(), child.take_stderr())
        else {
            return Err("its pipes could not be opened".to_owned());
        };
        self.stderr_reader =
            Some(tokio::spawn(keep_tail(errors, masker.clone(), self.stderr.clone())));
        let transport =
            AsyncRwTransport::new_client(output, input).with_max_line_length(MAX_MESSAGE_BYTES);
        handler.serve(transport).await.map_err(handshake_fault)
    }

    /// Ends the session and the server's whole process tree. Returns the end of what it wrote to stderr.
    pub async fn close(self) -> String {
        if let Some((stop, task)) = self.session {
            stop.cancel();
            let _ = task.await;
        }
        if let Some(child) = self.child {
            let _ = timeout(GRACE, child.wait()).await;
            child.kill().await;
        }
        if let Some(reader) = self.stderr_reader {
            let _ = timeout(GRACE, reader).await;
        }
        one_line(&self.stderr.lock(), KEPT_STDERR_BYTES)
    }
}

async fn open_http(
    handler: Handler,
    url: &Secret,
    headers: &BTreeMap<String, Secret>,
    snapshot: &Snapshot,
) -> Result<RunningService<RoleClient, Handler>, String> {
    let headers = headers.iter().map(|(name, value)| {
        let parsed =
            HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value.expose()).ok());
        parsed.ok_or_else(|| {
            format!("the header {name:?} holds a character that HTTP does not allow")
        })
    });
    let config = StreamableHttpClientTransportConfig::with_uri(url.expose())
        .custom_headers(headers.collect::<Result<HashMap<_, _>, _>>()?)
        .reinit_on_expired_session(true);
    let client = hermes_model::http_client(snapshot).await.map_err(|error| error.to_string())?;
    let transport = StreamableHttpClientTransport::with_client(client, config);
    handler.serve(transport).await.map_err(handshake_fault)
}

async fn keep_tail(mut errors: ChildOutput, masker: Masker, tail: Arc<Mutex<String>>) {
    let (mut stream, mut buffer) = (masker.stream(), [0; 4096]);
    loop {
        let count = errors.read(&mut buffer).await.unwrap_or(0);
        let text = if count == 0 { stream.finish() } else { stream.push(&buffer[..count]) };
        tracing::debug!("an MCP server wrote {text:?}");
        let mut tail = tail.lock();
        tail.push_str(&text);
        let excess = tail.ceil_char_boundary(tail.len().saturating_sub(KEPT_STDERR_BYTES));
        tail.drain(..excess);
        if count == 0 {
            return;
        }
    }
}
