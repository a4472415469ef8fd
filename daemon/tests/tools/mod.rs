//! The file, code, memory, search and todo tools and the context files, through the real binaries.

mod code;
mod context;
mod documents;
mod encodings;
mod files;
mod memory;
mod patch;
mod search;
mod secrets;
mod session_search;

use std::path::PathBuf;

use hermes_test_support::{Daemon, Home, Recorded, ScriptedModel, Step};
use serde_json::Value;

/// A secret in every test home's `.env`, of no well-known shape.
const SECRET: &str = "plain-made-up-value";
const MASK: &str = "[hermesd:masked]";

struct Agent {
    daemon: Daemon,
    home: Home,
    model: ScriptedModel,
}

impl Agent {
    fn start() -> Self {
        Self::with(Home::new(), "")
    }

    fn with(home: Home, config: &str) -> Self {
        let model = ScriptedModel::start([]);
        home.write("config.yaml", config);
        home.use_model(&model);
        home.append(".env", &format!("SERVICE_TOKEN={SECRET}\n"));
        Self { daemon: home.start(), home, model }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.home.project().join(name)
    }

    fn put(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        self.home.write(self.path(name), content)
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    /// Has the model make `calls`, one after another, in one `chat` with these flags.
    fn chat<const N: usize>(&self, flags: &[&str], calls: [(&str, Value); N]) -> [Value; N] {
        self.model.push(calls.map(|(name, arguments)| Step::call(name, arguments)));
        self.model.push([Step::text("done")]);
        self.home.ctl([&["chat", "-Q", "-q", "go"], flags].concat()).ok();
        let results = self.model.last_request().tool_results();
        std::array::from_fn(|at| serde_json::from_str(&results[results.len() - N + at]).unwrap())
    }

    fn calls<const N: usize>(&self, tool: &str, arguments: [Value; N]) -> [Value; N] {
        self.chat(&[], arguments.map(|arguments| (tool, arguments)))
    }

    fn call(&self, tool: &str, arguments: Value) -> Value {
        let [result] = self.calls(tool, [arguments]);
        result
    }

    /// The first request of a new session.
    fn opening(&self) -> Recorded {
        self.chat(&[], []);
        self.model.last_request()
    }
}

#[track_caller]
fn assert_refused(result: &Value, reason: &str) {
    assert!(result["error"].as_str().is_some_and(|error| error.contains(reason)), "{result}");
}

#[test]
fn these_tools_take_little_of_the_request() {
    let request = Agent::start().opening();
    let ours =
        ["read_file", "write_file", "patch", "search_files", "execute_code", "memory", "todo"];
    let tools = request.body["tools"].as_array().unwrap().iter();
    let tools = tools.filter(|tool| ours.iter().any(|name| tool["function"]["name"] == *name));
    let sizes: Vec<_> = tools.map(|tool| tool.to_string().len()).collect();
    assert!(sizes.len() >= 6 && sizes.iter().sum::<usize>() <= 4500, "{sizes:?}");
}
