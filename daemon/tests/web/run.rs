//! A run whose tool calls the test makes up one at a time.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use hermes_test_support::{Daemon, Home, Recorded, ScriptedModel, Step, processes_with};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::site::{Reply, Site};

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Run {
    steps: SyncSender<Step>,
    requests: Receiver<Recorded>,
    /// The model's newest request.
    pub last: Recorded,
    pub daemon: Daemon,
    pub home: Home,
    /// The proxy for every host but loopback, so that nothing leaves this machine.
    pub outside: Site,
    _model: ScriptedModel,
}

impl Run {
    pub fn start(settings: &str) -> Self {
        Self::start_in(Home::new(), settings)
    }

    pub fn start_in(home: Home, settings: &str) -> Self {
        let ((steps, next_step), (seen, requests)) = (sync_channel(1), sync_channel(1));
        let next_step = Mutex::new(next_step);
        let model = ScriptedModel::respond(move |request| {
            let _ = seen.send(request.clone());
            next_step.lock().recv().unwrap_or_else(|_| Step::text("done"))
        });
        let outside = Site::start(|_| Reply::html("<title>Outside</title><p>By way of the proxy"));
        let proxy = outside.url("").replace("//", "//ann:p%40ss@");
        home.use_model(&model);
        home.append("config.yaml", settings);
        home.append(".env", &format!("ALL_PROXY={proxy}\nNO_PROXY=127.0.0.1,localhost\n"));
        let daemon = home.start();
        home.ctl(["runs", "start", "go"]).ok();
        let last = requests.recv_timeout(PATIENCE).unwrap();
        Self { steps, requests, last, daemon, home, outside, _model: model }
    }

    /// Completes the run, and starts one in a new session.
    pub fn next_session(&mut self) {
        self.steps.send(Step::text("done")).unwrap();
        self.home.ctl(["runs", "start", "go"]).ok();
        self.result();
    }

    pub fn begin(&self, tool: &str, args: Value) {
        self.steps.send(Step::call(tool, args)).unwrap();
    }

    pub fn result(&mut self) -> Value {
        self.last = self.requests.recv_timeout(PATIENCE).unwrap();
        let text = self.last.last_tool_result().unwrap_or_default();
        serde_json::Deserializer::from_str(&text).into_iter().flatten().next().unwrap_or_default()
    }

    pub fn call(&mut self, tool: &str, args: Value) -> Value {
        self.begin(tool, args);
        self.result()
    }

    #[track_caller]
    pub fn ok(&mut self, tool: &str, args: Value) -> Value {
        let result = self.call(tool, args);
        assert_eq!(result["success"], true, "{tool}: {result}");
        result
    }

    #[track_caller]
    pub fn open(&mut self, url: &str) -> Value {
        self.ok("browser_navigate", json!({"url": url}))
    }

    #[track_caller]
    pub fn evaluate(&mut self, expression: &str) -> Value {
        self.ok("browser_console", json!({"expression": expression}))["result"].take()
    }

    pub fn forbid_private(&self) {
        self.home.ctl(["config", "set", "security.allow_private_urls", "false"]).ok();
    }

    pub fn browser_processes(&self) -> Vec<i32> {
        processes_with(&format!("{}/cache/browser", self.home.path().display()))
    }

    pub fn browser_profiles(&self) -> usize {
        self.home.path().join("cache/browser").read_dir().map_or(0, Iterator::count)
    }
}

/// The ref on the snapshot's line that starts with `element`.
#[track_caller]
pub fn ref_of(page: &Value, element: &str) -> String {
    let mut lines = page["snapshot"].as_str().unwrap().lines();
    let line = lines.find(|line| line.trim_start_matches([' ', '-']).starts_with(element));
    let found = line.and_then(|line| line.rsplit_once("[ref="));
    found.unwrap_or_else(|| panic!("no {element} in {page}")).1.trim_end_matches(']').to_owned()
}
