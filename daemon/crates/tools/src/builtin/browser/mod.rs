//! The `browser_*` tools: one headless Chromium for each session that uses them.

mod action;
mod args;
mod cdp;
mod chromium;
mod events;
mod input;
mod keyboard;
mod outline;
mod page;
mod pool;
mod proxy;
mod restriction;
mod screenshot;
mod snapshot;

use std::sync::Arc;

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_model::ToolSpec;
use serde_json::Value;

use self::pool::Pool;
use crate::ToolContext;
use crate::tool::{Tool, ToolError, ToolOutput, until_stopped};

pub(crate) fn tools() -> Vec<Arc<dyn Tool>> {
    let pool = Arc::<Pool>::default();
    let tool =
        |(spec, parse)| Arc::new(BrowserTool { spec, parse, pool: pool.clone() }) as Arc<dyn Tool>;
    args::tools().into_iter().map(tool).collect()
}

struct BrowserTool {
    spec: ToolSpec,
    parse: args::Parser,
    pool: Arc<Pool>,
}

#[async_trait]
impl Tool for BrowserTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn toolset(&self) -> &str {
        "browser"
    }

    fn read_only(&self, args: &Value) -> bool {
        match self.spec.name.as_str() {
            "browser_snapshot" => true,
            "browser_console" => args["expression"].is_null() && args["clear"] != true,
            _ => false,
        }
    }

    /// A page takes one action at a time.
    fn parallel(&self, _args: &Value) -> bool {
        false
    }

    fn available(&self, snapshot: &Snapshot) -> bool {
        self.pool.finder.find(snapshot).is_some()
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let action = (self.parse)(args)?;
        until_stopped(cx, self.pool.perform(&cx.scope, cx.guard().await?, action)).await
    }

    async fn release_run(&self, run_id: &str) {
        self.pool.close(|_, last_run| last_run == run_id).await;
    }

    async fn end_session(&self, session_id: &str) {
        self.pool.close(|session, _| session == session_id).await;
    }

    async fn shutdown(&self) {
        self.pool.close(|_, _| true).await;
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_web_and_browser_specs_stay_small() {
        let tools = [super::tools(), crate::builtin::web::tools()].concat();
        let specs = tools.iter().map(|tool| tool.spec()).map(|spec| {
            serde_json::json!({"type": "function", "function":
                {"name": spec.name, "description": spec.description, "parameters": spec.parameters}})
        });
        let size: usize = specs.map(|spec| spec.to_string().len()).sum();
        assert!(size <= 3500, "{size} bytes");
    }
}
