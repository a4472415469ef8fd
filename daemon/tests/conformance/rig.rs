//! A daemon on some backend, and a model that makes the tool calls it is told to.

use std::any::Any;
use std::sync::atomic::{AtomicU32, Ordering};

use hermes_test_support::{API_KEY, Daemon, Home, ScriptedModel, Step, http_client};
use serde_json::{Value, json};

pub struct Rig {
    pub daemon: Daemon,
    pub model: ScriptedModel,
    pub home: Home,
    url: String,
    /// The server that the backend talks to.
    _server: Box<dyn Any>,
}

/// A `sleep` command that no other test runs.
pub fn unique_sleep() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(100);
    format!("sleep 8{}.{}", COUNT.fetch_add(1, Ordering::Relaxed), std::process::id())
}

pub fn text(result: &Value) -> &str {
    result["output"].as_str().unwrap_or_else(|| panic!("no output in {result}")).trim_end()
}

impl Rig {
    /// `terminal` is the lines of that section of config.yaml.
    pub fn new(home: Home, terminal: &str, server: impl Any) -> Self {
        let model = ScriptedModel::start([]);
        home.use_model(&model);
        home.append(
            "config.yaml",
            &format!("approvals:\n  mode: 'off'\nterminal:\n  lifetime_seconds: 600\n{terminal}"),
        );
        let url = home.enable_api();
        Self { daemon: home.start(), model, home, url, _server: Box::new(server) }
    }

    pub fn set(&self, key: &str, value: &str) {
        self.home.ctl(["config", "set", key, value]).ok();
    }

    /// Starts a run in which the model takes these steps, and returns its id.
    pub fn start(&self, session: &str, steps: impl IntoIterator<Item = Step>) -> String {
        self.model.push(steps);
        let reply = self.request("/v1/runs", Some(json!({"input": "go", "session_id": session})));
        serde_json::from_str::<Value>(&reply).unwrap()["run_id"]
            .as_str()
            .unwrap_or_else(|| panic!("{reply}"))
            .to_owned()
    }

    pub fn request(&self, path: &str, body: Option<Value>) -> String {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        runtime.block_on(async {
            let url = format!("{}{path}", self.url);
            let request = body.map_or_else(
                || http_client().get(&url),
                |body| http_client().post(&url).json(&body),
            );
            request.bearer_auth(API_KEY).send().await.unwrap().text().await.unwrap()
        })
    }

    /// Runs one tool call to its end, and returns its result.
    pub fn call(&self, session: &str, tool: &str, arguments: Value) -> Value {
        let run = self.start(session, [Step::call(tool, arguments), Step::text("done")]);
        self.home.ctl(["runs", "wait", &run]).ok();
        self.model.last_tool_json()
    }

    pub fn terminal(&self, session: &str, command: &str) -> Value {
        self.call(session, "terminal", json!({"command": command}))
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn sh(&self, session: &str, command: &str) -> String {
        let result = self.terminal(session, command);
        assert_eq!(result["exit_code"], 0, "{command}: {result}");
        text(&result).to_owned()
    }

    /// Moves `session` to a new directory of its own, and returns that.
    pub fn enter_scratch(&self, session: &str) -> String {
        self.sh(session, "cd \"$(mktemp -d -p ~)\" && pwd")
    }
}

impl Drop for Rig {
    /// A clean stop, so that containers and remote files are gone before their home is.
    fn drop(&mut self) {
        if self.home.daemon_pid().is_some() && !std::thread::panicking() {
            self.daemon.stop();
        }
    }
}
