//! A model provider on loopback that answers from a script, in all three protocols.
//!
//! ```text
//! let model = ScriptedModel::start([Step::terminal("echo hi"), Step::text("done")]);
//! // config.yaml: model.config()
//! assert_eq!(model.last_tool_json()["output"], "hi");
//! ```

mod history;
mod recorded;
mod render;
mod server;
mod step;
mod strict;

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use recorded::Recorded;
use server::State;
pub use step::{Gate, Step};
pub use strict::Provider;

const PATIENCE: Duration = Duration::from_secs(30);
const POLL: Duration = Duration::from_millis(5);

/// Runs on its own thread, so it serves both blocking and async tests. Like a real provider it
/// answers a malformed history with 400; dropping it then fails the test.
pub struct ScriptedModel {
    address: SocketAddr,
    state: Arc<State>,
    _stop: DropGuard,
}

impl ScriptedModel {
    /// The model name in [`Self::config`], and the first that `/v1/models` lists.
    pub const NAME: &str = "scripted";
    /// The key in [`Self::config`]. The server accepts any.
    pub const KEY: &str = "scripted-provider-key-0123";

    /// Answers each request with the next step, and with 400 once there is none.
    pub fn start(steps: impl IntoIterator<Item = Step>) -> Self {
        let model = Self::respond(|_| Step::error(400, "the script has no step left"));
        model.push(steps);
        model
    }

    /// Answers each request with what `answer` makes of it, unless a pushed step is waiting.
    pub fn respond(answer: impl Fn(&Recorded) -> Step + Send + Sync + 'static) -> Self {
        let state = Arc::new(State {
            steps: Mutex::new(VecDeque::new()),
            answer: Box::new(answer),
            listing: Mutex::new(None),
            imitated: Mutex::new(None),
            log: Mutex::default(),
        });
        let stop = CancellationToken::new();
        let address = server::spawn(state.clone(), stop.clone());
        Self { address, state, _stop: stop.drop_guard() }
    }

    /// Answers every request with `step`.
    pub fn always(step: Step) -> Self {
        Self::respond(move |_| step.clone())
    }

    /// Refuses what `provider` refuses, in its words and without using up a step, and signs
    /// reasoning as it does.
    pub fn imitating(self, provider: Provider) -> Self {
        *self.state.imitated.lock() = Some(provider);
        self
    }

    /// What the imitated provider has refused so far, which is then forgotten.
    pub fn take_refusals(&self) -> Vec<String> {
        std::mem::take(&mut self.state.log.lock().refusals)
    }

    pub fn push(&self, steps: impl IntoIterator<Item = Step>) {
        self.state.steps.lock().extend(steps);
    }

    /// Replaces the answer to `GET /v1/models`: give a [`Step::http`] or a [`Step::error`].
    pub fn set_listing(&self, step: Step) {
        *self.state.listing.lock() = Some(step);
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The base URL, ending in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// The `model:` section of a config.yaml that uses this server. Lines indented by two spaces
    /// can be appended to it.
    pub fn config(&self) -> String {
        let (url, name, key) = (self.url(), Self::NAME, Self::KEY);
        format!(
            "model:\n  provider: custom\n  base_url: {url}\n  default: {name}\n  api_key: {key}\n"
        )
    }

    /// The completion requests so far, oldest first.
    pub fn requests(&self) -> Vec<Recorded> {
        self.state.log.lock().requests.clone()
    }

    /// As [`Self::requests`], and forgets them.
    pub fn take_requests(&self) -> Vec<Recorded> {
        std::mem::take(&mut self.state.log.lock().requests)
    }

    pub fn request_count(&self) -> usize {
        self.state.log.lock().requests.len()
    }

    /// The requests for the model list so far.
    pub fn listings(&self) -> Vec<Recorded> {
        self.state.log.lock().listings.clone()
    }

    /// How many replies are still being sent to a client that has not hung up.
    pub fn open_replies(&self) -> usize {
        self.state.log.lock().open
    }

    #[track_caller]
    pub fn last_request(&self) -> Recorded {
        self.state.log.lock().requests.last().cloned().expect("the model got no request")
    }

    /// The newest tool result in the newest request.
    #[track_caller]
    pub fn last_tool_result(&self) -> String {
        self.last_request().last_tool_result().expect("the last request holds no tool result")
    }

    /// [`Self::last_tool_result`], parsed.
    #[track_caller]
    pub fn last_tool_json(&self) -> Value {
        let text = self.last_tool_result();
        serde_json::from_str(&text).unwrap_or_else(|_| panic!("the result is not JSON: {text}"))
    }

    /// Blocks until `count` requests have arrived.
    #[track_caller]
    pub fn wait_for_requests(&self, count: usize) {
        let started = Instant::now();
        while !self.has_requests(count, started) {
            std::thread::sleep(POLL);
        }
    }

    /// [`Self::wait_for_requests`] for async tests.
    pub async fn requested(&self, count: usize) {
        let started = Instant::now();
        while !self.has_requests(count, started) {
            tokio::time::sleep(POLL).await;
        }
    }

    /// Why requests were refused as malformed. Taking these keeps the drop from failing the test.
    pub fn take_rejections(&self) -> Vec<String> {
        std::mem::take(&mut self.state.log.lock().rejections)
    }

    #[track_caller]
    fn has_requests(&self, count: usize, started: Instant) -> bool {
        let seen = self.request_count();
        assert!(seen >= count || started.elapsed() < PATIENCE, "got {seen} of {count} requests");
        seen >= count
    }
}

impl Drop for ScriptedModel {
    fn drop(&mut self) {
        let rejections = self.take_rejections();
        if !std::thread::panicking() {
            assert!(rejections.is_empty(), "the model was sent malformed requests: {rejections:?}");
        }
    }
}
