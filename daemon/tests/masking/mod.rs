//! What becomes of a command's output: masking, floods, and the file that keeps all of it.

mod floods;
mod long_output;
mod secrets;

use hermes_test_support::{Daemon, Home, ScriptedModel, Step};
use serde_json::{Value, json};

const MASK: &str = "[hermesd:masked]";

struct Agent {
    daemon: Daemon,
    home: Home,
    model: ScriptedModel,
}

impl Agent {
    fn start(home: Home, config: &str, dotenv: &str) -> Self {
        let model = ScriptedModel::start([]);
        home.append("config.yaml", &format!("approvals: {{mode: 'off'}}\n{config}\n"));
        home.use_model(&model);
        home.append(".env", dotenv);
        Self { daemon: home.start(), home, model }
    }

    /// Has the model make one call, in the session of the last run if there is one.
    fn call(&self, tool: &str, arguments: Value) -> Value {
        let session = self.session();
        let resume = session.iter().flat_map(|id| ["--resume", id]);
        self.model.push([Step::call(tool, arguments), Step::text("done")]);
        self.home.ctl(["chat", "-Q", "-q", "go"].into_iter().chain(resume)).ok();
        self.model.last_tool_json()
    }

    fn session(&self) -> Option<String> {
        let runs = self.home.ctl(["runs", "list", "--json"]).json();
        runs[0]["session_id"].as_str().map(str::to_owned)
    }

    fn terminal(&self, command: &str) -> Value {
        self.call("terminal", json!({"command": command}))
    }

    fn output(&self, command: &str) -> String {
        text(&self.terminal(command)["output"]).to_owned()
    }
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}
