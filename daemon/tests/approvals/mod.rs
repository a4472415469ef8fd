//! The approval decision, through the real binaries.
//!
//! Every command here is flagged by its text but harmless if it runs: it only makes an empty file.

mod asking;
mod everyday;
mod unasked;

use hermes_test_support::{Daemon, Home, ScriptedModel, Step, wait_for};
use serde_json::Value;

/// Falls into the category `disk copy`.
fn flagged(marker: &str) -> String {
    format!("dd if=/dev/null of={marker}")
}

struct Rig {
    _daemon: Daemon,
    home: Home,
    model: ScriptedModel,
    api: String,
}

impl Rig {
    fn new(config: &str) -> Self {
        let (home, model) = (Home::new(), ScriptedModel::start([]));
        home.use_model(&model);
        home.append("config.yaml", config);
        home.write(".env", "SERVICE_TOKEN=made-up-service-value\n");
        let api = home.enable_api();
        Self { _daemon: home.start(), home, model, api }
    }

    fn made(&self, marker: &str) -> bool {
        self.home.project().join(marker).exists()
    }

    /// The result of `call` in a one-shot chat.
    fn one_shot(&self, flags: &[&str], call: Step) -> String {
        self.model.push([call, Step::text("Done.")]);
        self.home.ctl(["chat", "-Q", "-q", "Go"].iter().chain(flags)).ok();
        self.model.last_tool_result()
    }

    /// Starts a run that can ask, and returns its id.
    fn start(&self, flags: &[&str], steps: impl IntoIterator<Item = Step>) -> String {
        self.model.push(steps.into_iter().chain([Step::text("Done.")]));
        self.home
            .ctl(["runs", "start", "Go", "--in", "."].iter().chain(flags))
            .ok()
            .trim()
            .to_owned()
    }

    fn show(&self, run: &str) -> Value {
        self.home.ctl(["runs", "show", run, "--json"]).json()
    }

    /// Waits for the request about a command that contains `text`.
    fn request(&self, run: &str, text: &str) -> Value {
        let is_meant = |request: &Value| {
            request["command"].as_str().is_some_and(|command| command.contains(text))
        };
        wait_for("an approval request", || {
            Some(self.show(run)["approval"].clone()).filter(is_meant)
        })
    }

    fn answer(&self, run: &str, text: &str, answer: &[&str]) {
        self.request(run, text);
        self.home.ctl(["runs"].iter().chain(answer).chain([&run])).ok();
    }

    fn finish(&self, run: &str) {
        self.home.ctl(["runs", "wait", run]).ok();
    }
}
