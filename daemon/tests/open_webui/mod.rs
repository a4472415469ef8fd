//! Open WebUI's own requests, its status lines and its approvals.

mod chat;
mod real;
mod tasks;

use hermes_test_support::Step;
use serde_json::{Value, json};

use crate::http::client::Client;
use crate::http::server::{CHAT, assistant, user};

/// A chat as Open WebUI keeps it, and resends it with each message.
#[derive(Clone)]
struct Chat {
    api: Client,
    messages: Vec<Value>,
}

struct Answer {
    text: String,
    status_lines: Vec<String>,
    run_id: String,
    session_id: String,
}

impl Chat {
    fn new(api: &Client, user: &str, role: &str) -> Self {
        let api = api.with("X-OpenWebUI-User-Id", user).with("X-OpenWebUI-User-Role", role);
        Self { api, messages: Vec::new() }
    }

    fn request(&self, text: &str) -> Value {
        json!({"messages": ([&self.messages[..], &[user(text)]].concat()), "stream": true})
    }

    fn say(&mut self, text: &str) -> Answer {
        let reply = self.api.post(CHAT, self.request(text));
        assert_eq!(reply.status, 200);
        let (run_id, session_id, frames) = (reply.run_id(), reply.session_id(), reply.frames());
        assert_eq!(frames.last().unwrap().data, "[DONE]");
        let all = |pointer| frames.iter().filter_map(move |it| it.data.pointer(pointer)?.as_str());
        let answer: String = all("/choices/0/delta/content").collect();
        self.messages.extend([user(text), assistant(answer.trim())]);
        let status_lines = all("/event/data/description").map(str::to_owned).collect();
        Answer { text: answer, status_lines, run_id, session_id }
    }
}

/// Flagged, and harmless if it runs: it makes an empty file.
fn flagged(file: &str) -> Step {
    Step::terminal(format!("dd if=/dev/null of={file}"))
}
