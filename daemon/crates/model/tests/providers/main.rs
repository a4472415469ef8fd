//! The crate against a scripted provider, over real HTTP.

mod discovery;
mod llama;
mod network;
mod prices;
mod protocols;
mod refusals;
mod retries;

use hermes_config::Snapshot;
use hermes_model::{Choice, Delta, Message, ModelError, Models, Reply, Request, ToolSpec};
use hermes_test_support::{ScriptedModel, Step};
use serde_json::json;
use tokio_util::sync::CancellationToken;

const MODES: [&str; 3] = ["chat_completions", "anthropic_messages", "codex_responses"];

struct Client {
    models: Models,
    snapshot: Snapshot,
    choice: Choice,
    cancel: CancellationToken,
}

struct Outcome {
    result: Result<Reply, ModelError>,
    deltas: Vec<Delta>,
}

/// A provider that follows `steps`, and a client whose `model` section goes on with `more`.
fn scripted(steps: impl IntoIterator<Item = Step>, more: &str) -> (ScriptedModel, Client) {
    let model = ScriptedModel::start(steps);
    let client = Client::new(&(model.config() + more), "");
    (model, client)
}

fn mode(name: &str) -> String {
    format!("  api_mode: {name}\n")
}

impl Client {
    fn new(yaml: &str, dotenv: &str) -> Self {
        let snapshot = Snapshot::from_text("/nonexistent", yaml, dotenv, Default::default());
        assert!(snapshot.problem().is_none(), "{:?}", snapshot.problem());
        let (choice, cancel) = Default::default();
        Self { models: Models::new(), snapshot, choice, cancel }
    }

    async fn ask(&self) -> Outcome {
        self.send(&[Message::user("hello")]).await
    }

    async fn send(&self, messages: &[Message]) -> Outcome {
        let route = self.models.resolve(&self.snapshot, &self.choice).expect("a usable model");
        let schema = json!({"type": "object", "properties": {"command": {"type": "string"}}});
        let tools = [ToolSpec::new("terminal", "Run a command", schema)];
        let request = Request { system: "Be brief.", messages, tools: &tools };
        let mut deltas = Vec::new();
        let mut sink = |delta| deltas.push(delta);
        let result = self.models.complete(&route, request, &self.cancel, &mut sink).await;
        Outcome { result, deltas }
    }
}

impl Outcome {
    #[track_caller]
    fn reply(&self) -> &Reply {
        self.result.as_ref().expect("a reply")
    }

    #[track_caller]
    fn error(&self) -> &ModelError {
        self.result.as_ref().expect_err("an error")
    }

    fn shown(&self) -> String {
        let texts = self.deltas.iter().filter_map(|delta| match delta {
            Delta::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    fn statuses(&self) -> Vec<String> {
        let statuses = self.deltas.iter().filter_map(|delta| match delta {
            Delta::Status { kind, text } => Some(format!("{}: {text}", kind.as_str())),
            _ => None,
        });
        statuses.collect()
    }
}

#[tokio::test]
async fn every_call_can_run_on_another_task() {
    let (_model, client) = scripted([Step::text("hi")], "");
    let task = tokio::spawn(async move {
        let Client { models, snapshot, choice, .. } = &client;
        assert!(models.health(snapshot).await.ok);
        assert_eq!(models.options(snapshot, false).await.provider, "custom");
        assert_eq!(models.list_models(snapshot, choice).await.unwrap().len(), 2);
        assert_eq!(
            models.context_length(&models.resolve(snapshot, choice).unwrap()).await,
            128_000
        );
        client.ask().await.shown()
    });
    assert_eq!(task.await.unwrap(), "hi");
}
