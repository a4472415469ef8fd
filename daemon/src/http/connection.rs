//! Accepts TCP connections and speaks TLS, HTTP/1.1 or HTTP/2 on them, with a deadline on every wait.

use std::convert::Infallible;
use std::net::IpAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use hyper::server::conn::{http1, http2};
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use nix::sys::socket::{setsockopt, sockopt};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::connection_limit::{Connection, ConnectionLimit};
use super::tls::Certificate;
use crate::control::Held;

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

/// The first byte of a TLS connection, and the first bytes of an HTTP/2 one.
const TLS_HANDSHAKE: u8 = 0x16;
const HTTP2_PREFACE: &[u8] = b"PRI * HTTP/2";
const NEEDS_TLS: &str = "HTTP/1.1 400 Bad Request\r\nContent-Type: text/plain\r\n\
    Content-Length: 47\r\nConnection: close\r\n\r\nThis port speaks TLS. Use https:// in the URL.\n";
const MAX_STREAMS: u32 = 64;
const MAX_HTTP2_HEAD_BYTES: u32 = 16 * 1024;
/// A client whose machine or link has gone is noticed by these, and its attached runs are stopped.
const PING_EVERY: Duration = Duration::from_secs(15);
const PING_TIMEOUT: Duration = Duration::from_secs(45);

/// The other end of a connection. Each of its requests has it as an extension.
pub(super) struct Client {
    pub address: IpAddr,
    /// Held while a login waits for its turn.
    pub login: tokio::sync::Mutex<()>,
    pub held: Arc<Held>,
}

impl Client {
    pub fn new(address: IpAddr) -> Self {
        Self { address, login: Default::default(), held: Arc::default() }
    }
}

/// Answers the requests of one listener.
pub(super) trait Respond: Clone + Send + Sync + 'static {
    fn respond(
        self,
        request: Request,
        connection: Arc<Connection>,
    ) -> impl Future<Output = Response> + Send;

    /// With one, the listener speaks only TLS.
    fn certificate(&self) -> Option<&Certificate> {
        None
    }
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
                Ok((stream, from)) => {
                    failing = false;
                    let connection = self.limit.admit().await;
                    let serving = Serving {
                        connection: connection.clone(),
                        client: Arc::new(Client::new(from.ip())),
                        responder: responder.clone(),
                        head_timeout: self.head_timeout,
                        close: close.clone(),
                    };
                    // Boxed, or the task would hold the large future twice.
                    let served = Box::pin(serving.serve(stream));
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

/// One connection, from its first byte to its end.
struct Serving<R> {
    connection: Arc<Connection>,
    client: Arc<Client>,
    responder: R,
    head_timeout: Duration,
    close: CancellationToken,
}

impl<R: Respond> Serving<R> {
    async fn serve(self, mut stream: TcpStream) {
        // These are tuning: a connection works without them.
        let _ = stream.set_nodelay(true);
        let _ = setsockopt(&stream, sockopt::TcpUserTimeout, &STALL_TIMEOUT_MS);
        let _ = socket2::SockRef::from(&stream).set_tcp_notsent_lowat(BUFFER_BYTES as u32);

        let Some(certificate) = self.responder.certificate() else {
            return self.speak(stream).await;
        };
        let mut first = [0];
        let Some(1) = self.in_time(stream.peek(&mut first)).await else { return };
        if first != [TLS_HANDSHAKE] {
            let _ = self.in_time(stream.write_all(NEEDS_TLS.as_bytes())).await;
            let _ = stream.shutdown().await;
            return self.linger(stream).await;
        }
        // Boxed, so that connections without TLS do not pay for its buffers.
        Box::pin(async {
            if let Some(stream) = self.in_time(certificate.acceptor().await.accept(stream)).await {
                self.speak(stream).await;
            }
        })
        .await;
    }

    async fn in_time<T>(&self, wait: impl Future<Output = std::io::Result<T>>) -> Option<T> {
        self.close.run_until_cancelled(timeout(self.head_timeout, wait)).await?.ok()?.ok()
    }

    /// hyper-util can tell the versions apart too, but sets no deadline and no limit on a head.
    async fn speak(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send) {
        let mut stream = BufReader::with_capacity(HTTP2_PREFACE.len(), stream);
        let Some(start) = self.in_time(stream.fill_buf()).await else { return };
        if start == HTTP2_PREFACE {
            Box::pin(self.speak_http2(stream)).await;
        } else {
            self.speak_http1(stream).await;
        }
    }

    fn answer(
        &self,
        request: Request<hyper::body::Incoming>,
    ) -> impl Future<Output = Result<Response, Infallible>> + Send + use<R> {
        let mut request = request.map(Body::new);
        request.extensions_mut().insert(self.client.clone());
        let response = self.responder.clone().respond(request, self.connection.clone());
        async { Ok(response.await) }
    }

    async fn speak_http1(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin + Send) {
        let ended_in_order = {
            let mut served = pin!(
                http1::Builder::new()
                    .timer(TokioTimer::new())
                    .header_read_timeout(self.head_timeout)
                    .max_header_size(MAX_HEAD_BYTES)
                    .max_buf_size(BUFFER_BYTES)
                    .serve_connection(TokioIo::new(&mut stream), service_fn(|it| self.answer(it)))
            );
            tokio::select! {
                result = served.as_mut() => result.is_ok(),
                () = self.close.cancelled() => {
                    served.as_mut().graceful_shutdown();
                    let _ = served.await;
                    false
                }
            }
        };
        if ended_in_order {
            self.linger(stream).await;
        }
    }

    /// A connection that has shown a key may idle, as a conversation does between two turns.
    async fn speak_http2(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send) {
        let mut served = pin!(
            http2::Builder::new(TokioExecutor::new())
                .timer(TokioTimer::new())
                .keep_alive_interval(PING_EVERY)
                .keep_alive_timeout(PING_TIMEOUT)
                .max_concurrent_streams(MAX_STREAMS)
                .max_header_list_size(MAX_HTTP2_HEAD_BYTES)
                .max_send_buf_size(BUFFER_BYTES)
                .serve_connection(TokioIo::new(stream), service_fn(|it| self.answer(it)))
        );
        let is_a_stranger = async {
            tokio::time::sleep(self.head_timeout).await;
            !self.connection.has_shown_key()
        };
        tokio::select! {
            _ = served.as_mut() => {}
            true = is_a_stranger => {
                served.as_mut().graceful_shutdown();
                let _ = timeout(LINGER, served).await;
            }
            () = self.close.cancelled() => {
                served.as_mut().graceful_shutdown();
                let _ = served.await;
            }
        }
    }

    async fn linger(&self, mut stream: impl AsyncRead + Unpin) {
        let mut nowhere = tokio::io::sink();
        let discard = timeout(LINGER, tokio::io::copy(&mut stream, &mut nowhere));
        self.close.run_until_cancelled(discard).await;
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
    async fn an_http2_connection_that_shows_no_key_is_closed() {
        let address = start(16, Duration::from_millis(100)).await;
        let mut stream = send(address, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n").await;
        let mut frames = Vec::new();
        assert!(timeout(Duration::from_secs(40), stream.read_to_end(&mut frames)).await.is_ok());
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
