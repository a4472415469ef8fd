//! The daemon's side of `keeper.sh`, which ends a sandbox's processes on request, and all of them
//! when its connection closes.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use futures_util::StreamExt;
use hermes_process::Deadline;
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::sync::SetOnce;
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::sync::CancellationToken;

use super::{Channel, send, unavailable};
use crate::Error;
use crate::backend::{Input, Output};

const MAX_LINE_BYTES: usize = 64 * 1024;

/// Longer than the script keeps trying, so it only passes on a dead connection.
const PATIENCE: Duration = Duration::from_secs(8);

/// A link can fail without closing, so the script also ends after this long without a line.
const LEASE: Duration = Duration::from_secs(120);

pub(super) struct Keeper {
    /// `None` once closed.
    requests: Arc<tokio::sync::Mutex<Option<Input>>>,
    pending: Arc<Mutex<HashMap<String, CancellationToken>>>,
    /// Once set, it takes the place of [`LEASE`].
    deadline: Arc<SetOnce<Deadline>>,
    pub gone: CancellationToken,
    /// Stops listening to a connection that does not end by itself.
    abandon: CancellationToken,
}

impl Keeper {
    /// Also returns the absolute path of `files`.
    pub async fn start(
        backend: &'static str,
        mut channel: Channel,
        session: &str,
        files: &str,
    ) -> Result<(Self, String), Error> {
        channel
            .run(include_str!("keeper.sh"), &[session, files, &LEASE.as_secs().to_string()])
            .await?;
        let Channel { stdin, stdout, mut stderr, guard } = channel;
        let mut lines = FramedRead::new(stdout, LinesCodec::new_with_max_length(MAX_LINE_BYTES));
        let files = loop {
            match lines.next().await {
                Some(Ok(line)) if line.starts_with("ready ") => {
                    break line["ready ".len()..].to_owned();
                }
                Some(Ok(_banner)) => {}
                _ => return Err(unavailable(backend, complaint(&mut stderr).await)),
            }
        };
        let keeper = Self {
            requests: Arc::new(Some(stdin).into()),
            pending: Arc::default(),
            deadline: Arc::default(),
            gone: CancellationToken::new(),
            abandon: CancellationToken::new(),
        };
        let (pending, gone, abandon) =
            (keeper.pending.clone(), keeper.gone.clone(), keeper.abandon.clone());
        let heartbeats = send_heartbeats(Arc::downgrade(&keeper.requests), keeper.deadline.clone());
        tokio::spawn(async move {
            let _held = (guard, gone.drop_guard());
            let replies = async {
                while let Some(Ok(line)) = lines.next().await {
                    let ended = line
                        .strip_prefix("ended ")
                        .and_then(|number| pending.lock().remove(number));
                    ended.inspect(|ended| ended.cancel());
                }
            };
            let discard = async {
                let _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
                abandon.cancelled().await;
            };
            tokio::select! {
                () = replies => {}
                () = discard => {}
                () = heartbeats => {}
                () = abandon.cancelled() => {}
            }
        });
        Ok((keeper, files))
    }

    /// Has the script end everything at `deadline`. It fails if that has passed.
    pub async fn hold(&self, deadline: Deadline) -> Result<(), Error> {
        if *deadline.borrow() <= Instant::now() {
            return Err(Error::Stopped);
        }
        if self.deadline.set(deadline).is_ok() {
            beat(&self.requests, &self.deadline).await;
        }
        Ok(())
    }

    /// Ends the processes of command `number`, and returns when they are gone.
    pub async fn end(&self, number: &str, group: Option<u32>) {
        let ended = self.pending.lock().entry(number.to_owned()).or_default().clone();
        let line =
            format!("{number} {}\n", group.map(|group| group.to_string()).unwrap_or_default());
        let request = async {
            if let Some(requests) = &mut *self.requests.lock().await {
                // Any line starts the script's time anew.
                let _ = send(requests, (heartbeat(&self.deadline) + &line).as_bytes()).await;
            }
            ended.cancelled().await;
        };
        if timeout(PATIENCE, self.gone.run_until_cancelled(request)).await.is_err() {
            // A sandbox that cannot end a command must not be given another.
            self.requests.lock().await.take();
            self.abandon.cancel();
        }
    }

    /// Ends every process and removes the files.
    pub async fn close(&self) {
        self.requests.lock().await.take();
        let _ = timeout(PATIENCE, self.gone.cancelled()).await;
        self.abandon.cancel();
    }
}

/// Never returns. The reference is weak, since dropping a keeper must close its connection.
async fn send_heartbeats(
    requests: Weak<tokio::sync::Mutex<Option<Input>>>,
    deadline: Arc<SetOnce<Deadline>>,
) {
    let mut moves: Option<Deadline> = None;
    loop {
        let moved = async {
            if moves.is_none() {
                moves = Some(deadline.wait().await.clone());
            }
            moves.as_mut()?.changed().await.ok()
        };
        tokio::select! {
            () = tokio::time::sleep(LEASE / 4) => {}
            Some(()) = moved => {}
        }
        if let Some(requests) = requests.upgrade() {
            beat(&requests, &deadline).await;
        }
    }
}

async fn beat(requests: &tokio::sync::Mutex<Option<Input>>, deadline: &SetOnce<Deadline>) {
    if let Some(requests) = &mut *requests.lock().await {
        let _ = send(requests, heartbeat(deadline).as_bytes()).await;
    }
}

fn heartbeat(deadline: &SetOnce<Deadline>) -> String {
    let Some(deadline) = deadline.get() else { return "\n".to_owned() };
    let left = deadline.borrow().saturating_duration_since(Instant::now());
    // To `read`, a timeout of 0 means something else.
    format!("+{:.3}\n", left.clamp(Duration::from_millis(1), LEASE).as_secs_f64())
}

pub(crate) async fn complaint(stderr: &mut Output) -> String {
    let mut bytes = Vec::new();
    let _ = timeout(PATIENCE, stderr.take(4096).read_to_end(&mut bytes)).await;
    match String::from_utf8_lossy(&bytes).split_whitespace().collect::<Vec<_>>().join(" ") {
        text if text.is_empty() => {
            "its shell ended at once; the sandbox needs bash 4 or later".to_owned()
        }
        text => text,
    }
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    #[test]
    fn the_script_removes_its_files_when_an_open_connection_falls_silent() {
        let scratch = tempfile::tempdir().unwrap();
        let files = scratch.path().join("files");
        let script = [include_str!("tagged.sh"), include_str!("keeper.sh")].concat();
        let mut bash = Command::new("bash");
        bash.args(["-c", &script, "bash", "9999999999"]).arg(&files).arg("0.1");
        let mut keeper = bash.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let _open = keeper.stdin.take();
        assert!(keeper.wait_with_output().unwrap().stdout.starts_with(b"\nready /"));
        assert!(!files.exists());
    }
}
