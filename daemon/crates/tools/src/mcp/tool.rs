//! A server's tool, as the agent calls it.

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use hermes_config::Snapshot;
use hermes_config::keys::approvals::MCP_DESTRUCTIVE;
use hermes_model::ToolSpec;
use serde_json::{Value, json};

use super::client::RequestError;
use super::method::Method;
use super::remote_tool::RemoteTool;
use super::server::Server;
use super::{Mcp, names, reply};
use crate::tool::{Tool, ToolError, ToolOutput};
use crate::{Proposal, ToolContext};

/// What the tools of one server share for one turn.
pub(super) struct Source {
    pub mcp: Arc<Mcp>,
    /// Looked up at each call, so that an edit applies in the middle of a turn.
    pub server: String,
    pub toolset: String,
    pub instructions: Option<String>,
}

pub(super) struct McpTool {
    source: Arc<Source>,
    spec: ToolSpec,
    remote_name: String,
    method: Method,
    read_only: bool,
    destructive: bool,
    parallel: bool,
}

impl McpTool {
    pub fn new(source: Arc<Source>, remote: &RemoteTool, name: String) -> Self {
        Self {
            source,
            spec: ToolSpec { name, ..remote.spec.clone() },
            remote_name: remote.spec.name.clone(),
            method: remote.method,
            read_only: remote.read_only,
            destructive: remote.destructive,
            parallel: remote.parallel,
        }
    }

    fn needs_approval(&self, snapshot: &Snapshot) -> bool {
        self.destructive && snapshot.get(&MCP_DESTRUCTIVE)
    }
}

#[async_trait]
impl Tool for McpTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn toolset(&self) -> &str {
        &self.source.toolset
    }

    fn instructions(&self) -> Option<&str> {
        self.source.instructions.as_deref()
    }

    fn read_only(&self, _args: &Value) -> bool {
        self.read_only
    }

    fn parallel(&self, _args: &Value) -> bool {
        self.parallel && !self.needs_approval(&self.source.mcp.profile.snapshot())
    }

    fn propose(&self, args: &Value, cx: &ToolContext) -> Result<Option<Proposal>, ToolOutput> {
        let call = || Proposal::DestructiveCall { call: format!("{} {args:#}", self.spec.name) };
        Ok(self.needs_approval(&cx.snapshot()).then(call))
    }

    async fn call(&self, args: Value, cx: &ToolContext) -> Result<ToolOutput, ToolError> {
        let (method, cancel) = (self.method, &cx.scope.cancel);
        let server = self.source.mcp.server(&self.source.server);
        let server = server
            .filter(|server| server.settings.allows(method, &self.remote_name))
            .ok_or_else(|| ToolError::new("the operator has just turned this tool off"))?;
        let params = match method {
            Method::CallTool => json!({"name": self.remote_name, "arguments": args}),
            _ => args,
        };
        let (reply, snapshot) =
            (server.request(method.as_str(), params, cancel).await, cx.snapshot());
        if let Err(stopped @ RequestError::Stopped) = reply {
            return Err(stopped.into());
        }
        Ok(tokio::task::spawn_blocking(move || reply::output(method, reply, snapshot.masker()))
            .await?)
    }
}

impl Mcp {
    pub fn tools(self: &Arc<Self>) -> Vec<Arc<dyn Tool>> {
        let snapshot = self.profile.snapshot();
        let list = |server: Arc<Server>| {
            let state = server.state.borrow();
            // Masked again, for the secrets that were set after the handshake.
            let instructions = state.instructions.as_ref().map(|text| snapshot.masker().mask(text));
            let source = Source {
                mcp: self.clone(),
                server: server.name.clone(),
                toolset: format!("mcp-{}", server.name),
                instructions: instructions.map(String::from),
            };
            (Arc::new(source), state.tools.clone())
        };
        let lists: Vec<_> = self.servers().into_iter().map(list).collect();
        let all = || {
            lists.iter().flat_map(|(source, tools)| tools.iter().map(move |tool| (source, tool)))
        };
        let mut uses: HashMap<String, usize> = HashMap::new();
        for (source, remote) in all() {
            *uses.entry(names::plain(&source.server, &remote.spec.name)).or_default() += 1;
        }
        let tools = all().map(|(source, remote)| -> Arc<dyn Tool> {
            let shared = uses.get(&names::plain(&source.server, &remote.spec.name)) > Some(&1);
            let name = names::unique(&source.server, &remote.spec.name, shared);
            Arc::new(McpTool::new(source.clone(), remote, name))
        });
        tools.collect()
    }
}
