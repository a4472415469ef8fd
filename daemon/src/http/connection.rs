//! Accepts TCP connections and speaks HTTP/1.1 on them, with a deadline on every wait.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection_limit::{Connection, ConnectionLimit};

/// How long a client may take to send a request's head, or stay idle between requests.
pub(super) const HEAD_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEAD_BYTES: usize = 64 * 1024;
/// What waits for a slow reader: this much in hyper, and this much again in the kernel. The rest
/// of a stream is not rendered until it is wanted.
const BUFFER_BYTES: usize = MAX_HEAD_BYTES + 1024;
/// How long a client may leave what we sent unread.
const STALL_TIMEOUT_MS: u32 = 60_000;
/// How long a refused upload is read and thrown away, so that its sender gets to see the refusal.
const LINGER: Duration = Duration::from_secs(5);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// Answers the requests of one listener.
pub(super) trait Respond: Clone + Send + Sync + 'static {
    fn respond(
        self,
        request: Request,
        connection: Arc<Connection>,
    ) -> impl Future<Output = Response> + Send;
}

#[derive(Clone)]
pub(super) struct Server {
    pub limit: Arc<ConnectionLimit>,
    pub connections: TaskTracker,
    pub head_timeout: Duration,
}

impl Server {
    /// Serves until `close`. Requests that are under way then still get their answers.
    pub async fn accept(
        self,
        listener: TcpListener,
        responder: impl Respond,
        close: CancellationToken,
    ) {
        let mut failing = false;
        while let Some(accepted) = close.run_until_cancelled(listener.accept()).await {
            match accepted {
                Ok((stream, _)) => {
                    failing = false;
                    let connection = self.limit.admit().await;
                    let served = serve(
                        stream,
                        connection.clone(),
                        responder.clone(),
                        self.head_timeout,
                        close.clone(),
                    );
                    // Boxed, or the task would hold the large future twice.
                    let served = Box::pin(served);
                    self.connections.spawn(async move {
                        tokio::select! {
                            () = served => {}
                            () = connection.evicted() => {}
                        }
                    });
                }
                Err(error) => {
                    if !std::mem::replace(&mut failing, true) {
                        tracing::warn!(
                            "the API server cannot accept connections, and keeps trying: {error}"
                        );
                    }
                    tokio::time::sleep(ACCEPT_RETRY).await;
                }
            }
        }
    }
}

async fn serve(
    mut stream: TcpStream,
    connection: Arc<Connection>,
    responder: impl Respond,
    head_timeout: Duration,
    close: CancellationToken,
) {
    // These are tuning: a connection works without them.
    let _ = stream.set_nodelay(true);
    let _ = setsockopt(&stream, sockopt::TcpUserTimeout, &STALL_TIMEOUT_MS);
    let _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(BUFFER_BYTES as u32);

    let service = service_fn(|request: Request<hyper::body::Incoming>| {
        let response = responder.clone().respond(request.map(Body::new), connection.clone());
        async { Ok::<_, Infallible>(response.await) }
    });
    let ended_in_order = {
        let mut served = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(head_timeout)
                .max_header_size(MAX_HEAD_BYTES)
                .max_buf_size(BUFFER_BYTES)
                .serve_connection(TokioIo::new(&mut stream), service)
        );
        tokio::select! {
            result = served.as_mut() => result.is_ok(),
            () = close.cancelled() => {
                served.as_mut().graceful_shutdown();
                let _ = served.await;
                false
            }
        }
    };
    if ended_in_order {
        let mut nowhere = tokio::io::sink();
        tokio::select! {
            _ = tokio::time::timeout(LINGER, tokio::io::copy(&mut stream, &mut nowhere)) => {}
            () = close.cancelled() => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use std::net::SocketAddr;

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    #[derive(Clone)]
    struct Hello;

    impl Respond for Hello {
        async fn respond(self, _: Request, _: Arc<Connection>) -> Response {
            Response::new(Body::from("hello"))
        }
    }

    async fn start(limit: usize, head_timeout: Duration) -> SocketAddr {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let server = Server {
            limit: ConnectionLimit::new(limit),
            connections: TaskTracker::new(),
            head_timeout,
        };
        tokio::spawn(server.accept(listener, Hello, CancellationToken::new()));
        address
    }

    async fn send(address: SocketAddr, text: &str) -> TcpStream {
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(text.as_bytes()).await.unwrap();
        stream
    }

    async fn read_until_closed(mut stream: TcpStream) -> String {
        let mut bytes = Vec::new();
        let closed =
            tokio::time::timeout(Duration::from_secs(20), stream.read_to_end(&mut bytes)).await;
        assert!(closed.is_ok(), "the connection stayed open");
        String::from_utf8(bytes).unwrap()
    }

    #[tokio::test]
    async fn silent_slow_and_idle_connections_are_closed() {
        let address = start(16, Duration::from_secs(1)).await;
        let silent = send(address, "").await;
        let slow = send(address, "GET / HTTP/1.1\r\nHo").await;
        let idle = send(address, "GET / HTTP/1.1\r\n\r\n").await;
        assert!(!read_until_closed(silent).await.contains("hello"));
        assert!(!read_until_closed(slow).await.contains("hello"));
        assert!(read_until_closed(idle).await.ends_with("hello"));
    }

    #[tokio::test]
    async fn a_full_house_of_slow_connections_makes_room() {
        let address = start(16, Duration::from_secs(3600)).await;
        let mut slow = Vec::new();
        for _ in 0..40 {
            slow.push(send(address, "GET / HT").await);
        }
        let prompt = send(address, "GET / HTTP/1.1\r\nConnection: close\r\n\r\n").await;
        assert!(read_until_closed(prompt).await.ends_with("hello"));
        assert_eq!(read_until_closed(slow.remove(0)).await, "");
    }
}
