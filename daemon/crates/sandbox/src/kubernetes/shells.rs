//! Shells that wait in a pod for the next command.
//!
//! Starting a process through the API takes a tenth of a second. So one is always started ahead,
//! and one whose command has left nothing behind is used again.

use std::collections::VecDeque;

use async_trait::async_trait;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio_util::task::AbortOnDropHandle;

use super::api::Api;
use super::status;
use crate::Error;
use crate::remote::{BOOTSTRAP, Channel, Transport, send};

const MOST_WAITING: usize = 4;

type Shell = BoxFuture<'static, Result<Channel, Error>>;

pub(super) struct Shells {
    api: Api,
    pod: String,
    /// Comes before each script. Anything else ends the shell, so that input which a program left
    /// unread is never taken for one.
    mark: String,
    /// Those that have run something, then those that may still be starting.
    waiting: Mutex<VecDeque<Shell>>,
}

impl Shells {
    pub fn new(api: Api, pod: String) -> Self {
        let mark = format!("{:032x}", fastrand::u128(..));
        let shells = Self { api, pod, mark, waiting: Mutex::default() };
        shells.waiting.lock().extend([shells.start(), shells.start()]);
        shells
    }

    fn start(&self) -> Shell {
        let (api, pod, mark) = (self.api.clone(), self.pod.clone(), self.mark.clone());
        let starting = AbortOnDropHandle::new(tokio::spawn(async move {
            let script = format!(
                r#"while IFS= read -r -d "" mark && [[ $mark == "$1" ]] && ({BOOTSTRAP}); do :; done"#
            );
            api.exec(&pod, &["bash", "-c", &script, "bash", &mark]).await
        }));
        Box::pin(async { Ok(starting.await??) })
    }

    async fn take(&self) -> Result<Channel, Error> {
        loop {
            let Some(shell) = self.waiting.lock().pop_front() else { return self.start().await };
            // A waiting shell writes nothing, so its output is ready only if it has ended.
            if let Ok(mut channel) = shell.await
                && channel.stdout.read(&mut [0]).now_or_never().is_none()
            {
                return Ok(channel);
            }
        }
    }
}

#[async_trait]
impl Transport for Shells {
    async fn open(&self) -> Result<Channel, Error> {
        let mut channel = self.take().await?;
        // If it fails, the streams say why.
        let _ = send(&mut channel.stdin, format!("{}\0", self.mark).as_bytes()).await;
        let mut waiting = self.waiting.lock();
        if waiting.is_empty() {
            waiting.push_back(self.start());
        }
        Ok(channel)
    }

    fn reuses_channels(&self) -> bool {
        true
    }

    fn take_back(&self, channel: Channel) {
        let mut waiting = self.waiting.lock();
        waiting.push_front(Box::pin(async { Ok(channel) }));
        waiting.truncate(MOST_WAITING);
    }

    async fn cause_of_loss(&self) -> Option<String> {
        status::cause_of_end(&self.api, &self.pod).await
    }
}
