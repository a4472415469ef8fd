//! The tools with which the model asks Honcho about the user, and tells it what it has learnt.

use std::sync::Arc;

use async_trait::async_trait;
use hermes_config::{Snapshot, keys};
use hermes_model::ToolSpec;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Honcho;
use super::api::Failure;
use crate::tool::{Tool, ToolError, ToolOutput, parse_args, until_stopped};
use crate::{Proposal, ToolContext, arguments};

const SEARCH_RESULTS: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Action {
    Profile,
    Search,
    Reasoning,
    Conclude,
}

#[derive(JsonSchema)]
struct Nothing {}

#[derive(Deserialize, JsonSchema)]
struct Query {
    query: String,
}

#[derive(Deserialize, JsonSchema)]
struct Conclusion {
    conclusion: String,
}

struct HonchoTool {
    spec: ToolSpec,
    action: Action,
    honcho: Arc<Honcho>,
}

impl Honcho {
    pub fn tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        use arguments::spec;
        let all = [
            (Action::Profile, spec::<Nothing>("honcho_profile", "What is known of the user now.")),
            (
                Action::Search,
                spec::<Query>("honcho_search", "Find what the user said in any session."),
            ),
            (
                Action::Reasoning,
                spec::<Query>("honcho_reasoning", "Ask a question about the user. Slow."),
            ),
            (
                Action::Conclude,
                spec::<Conclusion>("honcho_conclude", "Record a lasting fact about the user."),
            ),
        ];
        let tool = |(action, spec)| -> Arc<dyn Tool> {
            Arc::new(HonchoTool { spec, action, honcho: self.clone() })
        };
        all.into_iter().map(tool).collect()
    }
}

#[async_trait]
impl Tool for HonchoTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn toolset(&self) -> &str {
        "memory"
    }

    fn read_only(&self, _args: &Value) -> bool {
        self.action != Action::Conclude
    }

    fn available(&self, snapshot: &Snapshot) -> bool {
        snapshot.uses_honcho()
    }

    fn propose(&self, args: &Value, cx: &ToolContext) -> Result<Option<Proposal>, ToolOutput> {
        if self.action != Action::Conclude
            || !cx.snapshot().get(&keys::tools::MEMORY_WRITE_APPROVAL)
        {
            return Ok(None);
        }
        let Conclusion { conclusion } = parse_args(args.clone())?;
        let lines: Vec<_> = conclusion.lines().map(|line| format!("+ {line}")).collect();
        Ok(Some(Proposal::MemoryChange { diff: lines.join("\n") }))
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let memory = self.honcho.open(cx).await?;
        let memory = memory.ok_or_else(|| ToolError::new("Honcho is no longer set up"))?;
        let (api, snapshot) = (&memory.api, cx.snapshot());
        let text = match self.action {
            Action::Profile => String::new(),
            Action::Search | Action::Reasoning => parse_args::<Query>(args)?.query,
            Action::Conclude => parse_args::<Conclusion>(args)?.conclusion,
        };
        let text = snapshot.masker().mask(&text);
        let work = async {
            Ok::<_, Failure>(match self.action {
                Action::Profile => json!(api.profile().await?),
                Action::Search => json!(api.search(&text, SEARCH_RESULTS).await?),
                Action::Reasoning => json!(api.ask(&text).await?),
                Action::Conclude => api.conclude(&text).await.map(|()| json!("Recorded."))?,
            })
        };
        let result = until_stopped(cx, memory.call_for_tool(work)).await?;
        Ok(ToolOutput::ok(json!({"success": true, "result": result})))
    }
}
