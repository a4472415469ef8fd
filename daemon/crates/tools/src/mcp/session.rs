//! The protocol session with one server, on a thread of its own.
//!
//! rmcp parses on the task that reads, so a flood of lines or one huge message keeps a thread busy
//! for seconds. Here that delays only this server: its timeouts and stops run elsewhere.

use std::sync::Arc;
use std::time::Duration;

use hermes_secret::Masker;
use rmcp::model::{ClientConfig, JsonRpcMessage, ProtocolVersion};
use rmcp::service::{
    ClientInitializeError, NotificationContext, RxJsonRpcMessage, TxJsonRpcMessage,
};
use rmcp::transport::Transport;
use rmcp::{ClientHandler, RoleClient, ServiceExt};
use tokio::sync::{Semaphore, oneshot};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::client::{Client, Signals, transport_fault};
use crate::text::one_line;

/// How long a server gets to leave by itself.
pub(super) const GRACE: Duration = Duration::from_secs(1);
pub(super) const MAX_ERROR_CHARS: usize = 400;
/// Of the server's own requests, such as pings.
const MAX_UNANSWERED: usize = 1000;

/// Dropping this ends the session too, without the wait.
pub(super) struct Session {
    stop: DropGuard,
    ended: CancellationToken,
}

pub(super) type Handshake = oneshot::Receiver<Result<Client, String>>;

impl Session {
    /// `transport` is called on the new thread, since a transport may start tasks.
    pub fn start<T: Transport<RoleClient> + 'static>(
        transport: impl FnOnce() -> T + Send + 'static,
        masker: Masker,
    ) -> std::io::Result<(Self, Handshake)> {
        let (stop, ended) = (CancellationToken::new(), CancellationToken::new());
        let (report, handshake) = oneshot::channel();
        let (stopped, ending) = (stop.clone(), ended.clone().drop_guard());
        std::thread::Builder::new().name("mcp".into()).spawn(move || {
            let _ending = ending;
            match tokio::runtime::Builder::new_current_thread().enable_all().build() {
                Ok(runtime) => {
                    runtime.block_on(async { run(transport(), &masker, report, stopped).await });
                    runtime.shutdown_background();
                }
                Err(error) => drop(report.send(Err(error.to_string()))),
            }
        })?;
        Ok((Self { stop: stop.drop_guard(), ended }, handshake))
    }

    pub async fn close(self) {
        drop(self.stop);
        let _ = timeout(GRACE, self.ended.cancelled()).await;
    }
}

async fn run<T: Transport<RoleClient> + 'static>(
    transport: T,
    masker: &Masker,
    report: oneshot::Sender<Result<Client, String>>,
    stop: CancellationToken,
) {
    let signals = Arc::new(Signals::default());
    let _lost = signals.lost.clone().drop_guard();
    let free = Arc::new(Semaphore::new(MAX_UNANSWERED));
    let transport = Bounded { transport, free, lost: signals.lost.clone() };
    let service = match stop.run_until_cancelled(Handler(signals.clone()).serve(transport)).await {
        Some(Ok(service)) => service,
        Some(Err(error)) => {
            let cause = one_line(&masker.mask(&handshake_fault(error)), MAX_ERROR_CHARS);
            return drop(report.send(Err(cause)));
        }
        None => return,
    };
    let _ = report.send(Ok(Client::new(service.peer().clone(), signals, masker)));
    let cancel = service.cancellation_token();
    let mut ended = std::pin::pin!(service.waiting());
    if stop.run_until_cancelled(&mut ended).await.is_none() {
        cancel.cancel();
        let _ = timeout(GRACE, ended).await;
    }
}

fn handshake_fault(error: ClientInitializeError) -> String {
    match error {
        ClientInitializeError::TransportError { error, .. } => transport_fault(error),
        ClientInitializeError::ConnectionClosed(_) => "it ended without an answer".to_owned(),
        other => other.to_string(),
    }
}

struct Handler(Arc<Signals>);

impl ClientHandler for Handler {
    async fn on_tool_list_changed(&self, _context: NotificationContext<RoleClient>) {
        self.0.tools_changed.notify_one();
    }

    fn get_info(&self) -> ClientConfig {
        let mut config = ClientConfig::default();
        // The default is a later revision, which has no `initialize`.
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config.client_info.name = "hermesd".to_owned();
        config.client_info.version = env!("CARGO_PKG_VERSION").to_owned();
        config
    }
}

/// Ends the session of a server that sends requests faster than it takes the answers, which rmcp
/// would queue without limit.
struct Bounded<T> {
    transport: T,
    /// A request takes a permit, and its answer gives one back.
    free: Arc<Semaphore>,
    lost: CancellationToken,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Bounded<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleClient>,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        let is_answer = matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        let (sending, free) = (self.transport.send(message), self.free.clone());
        async move {
            sending.await?;
            free.add_permits(usize::from(is_answer));
            Ok(())
        }
    }

    async fn receive(&mut self) -> Option<RxJsonRpcMessage<RoleClient>> {
        let message = self.transport.receive().await?;
        if matches!(message, JsonRpcMessage::Request(_)) && self.free.forget_permits(1) == 0 {
            tracing::warn!("an MCP server sends requests faster than it takes the answers");
            self.lost.cancel();
            return None;
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        // Closing waits for the writes before it.
        timeout(GRACE, self.transport.close()).await.unwrap_or(Ok(()))
    }
}
