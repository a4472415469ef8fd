//! The `Mcp` service.

use std::sync::Arc;

use hermes_agent::{McpState, McpTransport};
use hermes_proto::v1;
use tonic::{Request, Response, Status};

use super::lookup;
use crate::Daemon;

pub struct Service(pub Arc<Daemon>);

#[tonic::async_trait]
impl v1::mcp_server::Mcp for Service {
    async fn list(
        &self,
        request: Request<v1::McpListRequest>,
    ) -> Result<Response<v1::McpListResponse>, Status> {
        let runs = lookup::runs(&self.0, &request.get_ref().profile).await?;
        let mcp = runs.agent().mcp();
        mcp.connect(true).await;
        let servers = mcp.status().into_iter().map(|server| v1::McpServer {
            name: server.name,
            state: state_name(server.state).to_owned(),
            transport: transport_name(server.transport).to_owned(),
            tools: server.tools,
            error: server.error,
            ignored_keys: server.ignored_keys,
        });
        Ok(Response::new(v1::McpListResponse { servers: servers.collect() }))
    }
}

fn state_name(state: McpState) -> &'static str {
    match state {
        McpState::Connecting => "connecting",
        McpState::Connected => "connected",
        McpState::Idle => "idle",
        McpState::Failed => "failed",
        McpState::Invalid => "invalid",
        McpState::Disabled => "disabled",
    }
}

fn transport_name(transport: McpTransport) -> &'static str {
    match transport {
        McpTransport::Stdio => "stdio",
        McpTransport::Http => "http",
    }
}
