//! Keeps one configured server connected.

use std::sync::Arc;
use std::time::Duration;

use hermes_config::Profile;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::connection::{Client, Connection, RequestError};
use super::offer::{Offer, offers};
use super::settings::Settings;
use crate::text::one_line;

const FIRST_RETRY: Duration = Duration::from_millis(500);
const LAST_RETRY: Duration = Duration::from_secs(60);
const RELIST_PAUSE: Duration = Duration::from_millis(200);
const MAX_PAGES: usize = 100;

pub(super) struct Server {
    pub name: String,
    pub settings: Settings,
    pub state: watch::Sender<State>,
    pub started: Instant,
    retry_now: Notify,
    pub stop: CancellationToken,
    /// Cancelled once its process and session are gone.
    pub gone: CancellationToken,
}

#[derive(Default)]
pub(super) struct State {
    pub client: Option<Client>,
    /// Why the last attempt failed. With no client and no error, it is connecting for the first time.
    pub error: Option<String>,
    /// Kept while reconnecting, so that a session's tools do not come and go.
    pub offers: Arc<[Offer]>,
}

impl State {
    pub fn has_tried(&self) -> bool {
        self.client.is_some() || self.error.is_some()
    }
}

impl Server {
    /// Connects in the background, once the server that it replaces is gone.
    pub fn start(
        name: &str,
        settings: Settings,
        profile: Arc<Profile>,
        replaced: Option<Arc<Server>>,
    ) -> Arc<Self> {
        let server = Arc::new(Self {
            name: name.to_owned(),
            settings,
            state: watch::Sender::default(),
            started: Instant::now(),
            retry_now: Notify::new(),
            stop: CancellationToken::new(),
            gone: CancellationToken::new(),
        });
        let this = server.clone();
        tokio::spawn(async move {
            let _gone = this.gone.clone().drop_guard();
            if let Some(replaced) = replaced {
                replaced.gone.cancelled().await;
            }
            this.keep_connected(&profile).await;
        });
        server
    }

    /// Makes a request. If the server is down, it is first given one more try.
    pub async fn request(
        &self,
        method: &str,
        params: Value,
        cancel: &CancellationToken,
    ) -> Result<Value, RequestError> {
        let mut state = self.state.subscribe();
        let live = |state: &State| state.client.clone().filter(|client| !client.is_lost());
        let mut failures = 0;
        let client = loop {
            if let Some(client) = live(&state.borrow_and_update()) {
                break client;
            }
            // The first change may only record the loss that is already known.
            if failures == 2 || self.stop.is_cancelled() {
                let error = state.borrow().error.clone();
                return Err(RequestError::Lost(
                    error.unwrap_or_else(|| "its settings changed".to_owned()),
                ));
            }
            failures += 1;
            self.retry_now.notify_one();
            tokio::select! {
                _ = state.changed() => {}
                () = self.stop.cancelled() => {}
                () = cancel.cancelled() => return Err(RequestError::Stopped),
            }
        };
        let reply = client.request(method, params, self.settings.call_timeout, cancel).await;
        if let Err(RequestError::TimedOut(limit)) = reply {
            client.drop_if_frozen(limit, cancel).await;
        }
        reply
    }

    async fn keep_connected(&self, profile: &Profile) {
        let mut delay = FIRST_RETRY;
        while !self.stop.is_cancelled() {
            let (started, mut connection) = (Instant::now(), Connection::default());
            let ended = self.stop.run_until_cancelled(self.serve(&mut connection, profile)).await;
            let last_words = connection.close().await;
            let Some(Err(cause)) = ended else { return };

            let mut error = one_line(&profile.snapshot().masker().mask(&cause), 400);
            if !last_words.is_empty() {
                error += &format!("; it wrote: {last_words}");
            }
            if self.state.borrow().error.as_ref() != Some(&error) {
                tracing::warn!("MCP server {:?} is down and will be retried: {error:?}", self.name);
            }
            self.state.send_modify(|state| (state.client, state.error) = (None, Some(error)));
            delay = if started.elapsed() > LAST_RETRY { FIRST_RETRY } else { delay };
            let _ = timeout(delay, self.stop.run_until_cancelled(self.retry_now.notified())).await;
            delay = (delay * 2).min(LAST_RETRY);
        }
    }

    /// Connects and follows the server's tool list until the connection fails.
    async fn serve(&self, connection: &mut Connection, profile: &Profile) -> Result<(), String> {
        let limit = self.settings.connect_timeout;
        let opened = timeout(limit, connection.open(&self.settings, &profile.snapshot())).await;
        let client = opened.map_err(|_| RequestError::TimedOut(limit).to_string())??;
        loop {
            let tools =
                if client.has("tools") { self.list_tools(&client).await? } else { Vec::new() };
            let offers: Arc<[Offer]> = offers(&self.settings, &client, &tools).into();
            tracing::info!("MCP server {:?} offers {} tools", self.name, offers.len());
            self.state.send_replace(State { client: Some(client.clone()), error: None, offers });
            tokio::select! {
                // The pause is for a server that announces a change after every listing.
                () = client.tools_changed() => tokio::time::sleep(RELIST_PAUSE).await,
                () = client.lost() => return Err("the connection closed".to_owned()),
            }
        }
    }

    async fn list_tools(&self, client: &Client) -> Result<Vec<Value>, String> {
        let (mut tools, mut params) = (Vec::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let page = client
                .request("tools/list", params, self.settings.connect_timeout, &self.stop)
                .await;
            let page = page.map_err(|error| error.to_string())?;
            tools.extend(page["tools"].as_array().into_iter().flatten().cloned());
            match page["nextCursor"].as_str() {
                Some(cursor) if !cursor.is_empty() => params = json!({"cursor": cursor}),
                _ => return Ok(tools),
            }
        }
        Err(format!("its tool list has more than {MAX_PAGES} pages"))
    }
}
