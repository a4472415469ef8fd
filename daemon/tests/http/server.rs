//! A daemon with its API on, and the requests that most tests make.

use hermes_test_support::{Daemon, Home, ScriptedModel, Step, wait_for};
use serde_json::{Value, json};

use super::client::{Client, Frame, Reply};

pub const CHAT: &str = "/v1/chat/completions";
pub const RESPONSES: &str = "/v1/responses";
pub const RUNS: &str = "/v1/runs";
pub const SESSIONS: &str = "/api/sessions";
pub const MAX_LINE: usize = 64 * 1024;

pub struct Server {
    pub daemon: Daemon,
    pub api: Client,
    pub model: ScriptedModel,
    pub home: Home,
}

impl Server {
    pub fn start(steps: impl IntoIterator<Item = Step>) -> Self {
        Self::with(ScriptedModel::start(steps), "")
    }

    /// The model answers "re: " and the prompt, and runs a prompt that starts with "$ ".
    pub fn echoing(yaml: &str) -> Self {
        Self::with(echoing_model(), yaml)
    }

    /// `MODEL_URL` in `yaml` stands for the model's.
    pub fn with(model: ScriptedModel, yaml: &str) -> Self {
        Self::in_home(Home::new(), model, yaml)
    }

    pub fn in_home(home: Home, model: ScriptedModel, yaml: &str) -> Self {
        home.use_model(&model);
        home.append("config.yaml", &yaml.replace("MODEL_URL", &model.url()));
        // These tests expect SQLite's default on both stores.
        if home.database().is_some() && !yaml.contains("runs:") {
            home.append("config.yaml", "runs:\n  on_restart: interrupt\n");
        }
        let api = Client::new(&home.enable_api());
        Self { daemon: home.start(), api, model, home }
    }

    /// Kills the daemon and starts another.
    pub fn restart(&mut self) {
        self.daemon.kill();
        self.daemon = self.home.start();
    }

    pub fn set(&self, key: &str, value: &str) {
        self.home.ctl(["config", "set", key, value]).ok();
    }
}

pub fn echoing_model() -> ScriptedModel {
    ScriptedModel::respond(|request| {
        let prompt = request.last_user_text();
        match prompt.strip_prefix("$ ") {
            Some(_) if request.ends_with_tool_result() => Step::text("ran it"),
            Some(command) => Step::terminal(command),
            None => Step::text(format!("re: {prompt}")),
        }
    })
}

pub fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

pub fn assistant(text: &str) -> Value {
    json!({"role": "assistant", "content": text})
}

pub fn id_of(object: &Value, field: &str) -> String {
    object[field].as_str().unwrap_or_else(|| panic!("no {field} in {object}")).to_owned()
}

impl Client {
    pub fn chat(&self, prompt: &str) -> Reply {
        self.post(CHAT, json!({"messages": [user(prompt)]}))
    }

    pub fn chat_stream(&self, prompt: &str) -> Reply {
        self.post(CHAT, json!({"messages": [user(prompt)], "stream": true}))
    }

    #[track_caller]
    pub fn submit(&self, body: Value) -> String {
        id_of(&self.post(RUNS, body).expect(202), "run_id")
    }

    #[track_caller]
    pub fn start_run(&self, prompt: &str) -> String {
        self.submit(json!({"input": prompt}))
    }

    pub fn run(&self, id: &str) -> Value {
        self.get(&format!("{RUNS}/{id}")).ok()
    }

    pub fn control(&self, id: &str, action: &str, body: Value) -> Reply {
        self.post(&format!("{RUNS}/{id}/{action}"), body)
    }

    pub fn events(&self, id: &str) -> Reply {
        self.get(&format!("{RUNS}/{id}/events"))
    }

    /// Submits a run and reads its events to the end.
    pub fn run_to_end(&self, body: Value) -> Vec<Frame> {
        self.events(&self.submit(body)).frames()
    }

    #[track_caller]
    pub fn wait_for_status(&self, id: &str, status: &str) -> Value {
        wait_for(&format!("run {id} to be {status}"), || {
            let run = self.run(id);
            let ended = ["completed", "failed", "cancelled", "interrupted"]
                .iter()
                .any(|end| run["status"] == *end);
            assert!(!ended || run["status"] == status, "expected {status}: {run}");
            (run["status"] == status).then_some(run)
        })
    }

    #[track_caller]
    pub fn create_session(&self, body: Value) -> String {
        id_of(&self.post(SESSIONS, body).expect(201)["session"], "id")
    }

    /// The contents of a session's messages.
    pub fn transcript(&self, session: &str) -> Vec<String> {
        let messages = self.get(&format!("{SESSIONS}/{session}/messages")).ok();
        let messages = messages["data"].as_array().unwrap().iter();
        messages.map(|message| message["content"].as_str().unwrap_or_default().to_owned()).collect()
    }
}
