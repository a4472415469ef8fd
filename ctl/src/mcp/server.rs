//! Tries one server, and says how that went.

use hermes_proto::v1::mcp_client::McpClient;
use hermes_proto::v1::{McpReference, McpServer};

use crate::context::Context;
use crate::output;

pub(super) fn reference(name: &str, cx: &Context) -> McpReference {
    McpReference { profile: cx.profile(), name: name.to_owned() }
}

pub(super) async fn probe(name: &str, cx: &Context) -> anyhow::Result<McpServer> {
    Ok(McpClient::new(cx.channel().await?).test(reference(name, cx)).await?.into_inner())
}

pub(super) fn works(server: &McpServer) -> bool {
    matches!(server.state.as_str(), "connected" | "idle")
}

pub(super) fn report(server: &McpServer, complain: fn(String)) {
    let name = &server.name;
    if works(server) {
        output::success(format_args!(
            "{name} offers {}",
            output::count(server.tools.len(), "tool")
        ));
        server.tools.iter().for_each(|tool| outln!("  {}", output::safe(tool)));
    } else {
        let state = format!("it is {}", server.state);
        complain(format!("{name} is not connected: {}", server.error.as_ref().unwrap_or(&state)));
    }
    warn_of_ignored_keys(server);
}

pub(super) fn warn_of_ignored_keys(server: &McpServer) {
    if !server.ignored_keys.is_empty() {
        let keys = server.ignored_keys.join(", ");
        output::warning(format_args!("{}: hermesd does not read {keys}", server.name));
    }
}
