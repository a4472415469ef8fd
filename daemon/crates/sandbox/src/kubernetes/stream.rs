//! A process's streams over Kubernetes' WebSocket protocol, `v5.channel.k8s.io`.
//!
//! kube's own adapter reads and writes in one loop, which stalls for good when a program's input
//! and output are both full.

use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use kube::client::Connection;
use kube::core::Status;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio_tungstenite::tungstenite::Message;
use tokio_util::task::AbortOnDropHandle;

use crate::remote::Channel;

/// A message's first byte.
const STDIN: u8 = 0;
const STDOUT: u8 = 1;
const STDERR: u8 = 2;
const STATUS: u8 = 3;
const CLOSE: u8 = 255;

const PIPE_BYTES: usize = 64 * 1024;
const MESSAGE_BYTES: usize = 16 * 1024;
/// Load balancers close connections that are quiet for a minute.
const PING_AFTER: Duration = Duration::from_secs(25);

pub(super) fn channel(connection: Connection) -> Channel {
    let (mut sink, mut messages) = connection.into_stream().split();
    let (stdin, mut typed) = tokio::io::duplex(PIPE_BYTES);
    let (mut out, stdout) = tokio::io::duplex(PIPE_BYTES);
    let (mut err, stderr) = tokio::io::duplex(PIPE_BYTES);
    let write = tokio::spawn(async move {
        let (mut buffer, mut is_open) = (vec![0; MESSAGE_BYTES], true);
        loop {
            let message = tokio::select! {
                read = typed.read(&mut buffer), if is_open => match read {
                    Ok(count @ 1..) => Message::binary([&[STDIN], &buffer[..count]].concat()),
                    _ => {
                        is_open = false;
                        Message::binary(vec![CLOSE, STDIN])
                    }
                },
                () = tokio::time::sleep(PING_AFTER) => Message::Ping(Default::default()),
            };
            if sink.send(message).await.is_err() {
                return;
            }
        }
    });
    let read = tokio::spawn(async move {
        while let Some(Ok(message)) = messages.next().await {
            let Message::Binary(message) = message else { continue };
            // A stream that nobody reads any more must not end the other.
            let _ = match message.split_first() {
                Some((&STDOUT, bytes)) => out.write_all(bytes).await,
                Some((&STDERR, bytes)) => err.write_all(bytes).await,
                Some((&STATUS, status @ [_, ..])) => {
                    // A program's own exit code comes in a frame; this is why a shell did not start.
                    if let Ok(status) = serde_json::from_slice::<Status>(status)
                        && status.reason != "NonZeroExitCode"
                    {
                        let _ = err.write_all(status.message.as_bytes()).await;
                    }
                    return;
                }
                _ => Ok(()),
            };
        }
    });
    let guard = Box::new([write, read].map(AbortOnDropHandle::new));
    Channel { stdin: Box::new(stdin), stdout: Box::new(stdout), stderr: Box::new(stderr), guard }
}
