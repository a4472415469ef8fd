//! The Chrome DevTools Protocol over a pair of pipes: JSON messages, each ended by a zero byte.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use futures_util::StreamExt;
use hermes_process::{ChildInput, ChildOutput};
use parking_lot::Mutex;
use regex::bytes::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::sync::{mpsc, oneshot};
use tokio_util::codec::{AnyDelimiterCodec, FramedRead};
use tokio_util::sync::CancellationToken;

const MAX_MESSAGE_BYTES: usize = 64 * 1024 * 1024;
const MAX_QUEUED_COMMANDS: usize = 256;

/// The session of commands that address the browser as a whole.
pub(super) const BROWSER: &str = "";

#[derive(Debug, thiserror::Error)]
pub(super) enum CdpError {
    #[error("the browser has closed; call browser_navigate to start again")]
    Closed,
    #[error("the browser says: {0}")]
    Refused(String),
}

#[derive(Default)]
struct Shared {
    last_id: AtomicU64,
    waiting: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
    closed: CancellationToken,
}

#[derive(Clone)]
pub(super) struct Cdp {
    commands: mpsc::Sender<Vec<u8>>,
    shared: Arc<Shared>,
}

impl Cdp {
    /// The connection lasts until the browser's ends of the pipes close.
    pub fn connect(
        mut input: ChildInput,
        output: ChildOutput,
        mut on_event: impl FnMut(&Cdp, &Value) + Send + 'static,
    ) -> Self {
        let (commands, mut queue) = mpsc::channel::<Vec<u8>>(MAX_QUEUED_COMMANDS);
        let cdp = Self { commands, shared: Arc::default() };
        let own = cdp.clone();
        tokio::spawn(async move {
            let _closing = own.shared.closed.drop_guard_ref();
            let write = async {
                while let Some(command) = queue.recv().await
                    && input.write_all(&command).await.is_ok()
                {}
            };
            let read = async {
                let codec =
                    AnyDelimiterCodec::new_with_max_length(vec![0], vec![], MAX_MESSAGE_BYTES);
                let mut messages = FramedRead::new(output, codec);
                while let Some(Ok(bytes)) = messages.next().await {
                    let message = parse(&bytes);
                    let Some(id) = message["id"].as_u64() else {
                        on_event(&own, &message);
                        continue;
                    };
                    if let Some(caller) = own.shared.waiting.lock().remove(&id) {
                        let _ = caller.send(message);
                    }
                }
            };
            tokio::select! { () = write => {}, () = read => {} }
        });
        cdp
    }

    pub async fn call(
        &self,
        session: &str,
        method: &str,
        params: Value,
    ) -> Result<Value, CdpError> {
        let (id, command) = self.encode(session, method, params);
        let (caller, reply) = oneshot::channel();
        {
            let mut waiting = self.shared.waiting.lock();
            waiting.retain(|_, caller| !caller.is_closed());
            waiting.insert(id, caller);
        }
        self.commands.send(command).await.map_err(|_| CdpError::Closed)?;
        let reply = self.shared.closed.run_until_cancelled(reply).await;
        let mut reply = reply.and_then(Result::ok).ok_or(CdpError::Closed)?;
        match reply["error"]["message"].as_str() {
            Some(message) => Err(CdpError::Refused(message.to_owned())),
            None => Ok(reply["result"].take()),
        }
    }

    /// Sends a command whose reply does not matter. It is dropped if the browser has stopped reading.
    pub fn notify(&self, session: &str, method: &str, params: Value) {
        let _ = self.commands.try_send(self.encode(session, method, params).1);
    }

    /// Fails the calls that wait on a page that will never answer them.
    pub fn close(&self) {
        self.shared.closed.cancel();
    }

    pub async fn closed(&self) {
        self.shared.closed.cancelled().await;
    }

    fn encode(&self, session: &str, method: &str, params: Value) -> (u64, Vec<u8>) {
        let id = self.shared.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let mut command = json!({"id": id, "method": method, "params": params});
        if session != BROWSER {
            command["sessionId"] = session.into();
        }
        (id, format!("{command}\0").into_bytes())
    }
}

fn parse(bytes: &[u8]) -> Value {
    #[derive(Deserialize)]
    struct Head {
        id: u64,
    }
    let parsed = serde_json::from_slice(bytes).or_else(|_| serde_json::from_slice(&mend(bytes)));
    parsed.unwrap_or_else(|error| {
        let id = serde_json::from_slice::<Head>(bytes).ok().map(|head| head.id);
        json!({"id": id, "error": {"message": format!("a reply that cannot be read: {error}")}})
    })
}

/// A page's strings may hold half a surrogate pair, which Rust's cannot.
fn mend(bytes: &[u8]) -> Vec<u8> {
    static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?i-u)\\\\|\\ud[89ab]..\\ud[c-f]..|(?<half>\\ud[89a-f]..)";
        Regex::new(pattern).expect("the pattern is valid")
    });
    let mended = ESCAPE.replace_all(bytes, |found: &Captures| {
        found.name("half").map_or_else(|| found[0].to_vec(), |_| br"\ufffd".to_vec())
    });
    mended.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_reply_still_reaches_its_caller() {
        let halves = parse(br#"{"id": 1, "result": "\ud83d \ud83d\ude00 \\ud83d"}"#);
        assert_eq!(halves["result"], "\u{fffd} 😀 \\ud83d");
        let deep = format!(r#"{{"id": 2, "result": {}{}}}"#, "[".repeat(500), "]".repeat(500));
        let deep = parse(deep.as_bytes());
        assert!(deep["id"] == 2 && deep["error"].is_object());
    }
}
