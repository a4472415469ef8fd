//! MCP servers.

use serde_json::Value;

use super::Kind;

keys! {
    /// MCP servers by name, each with a `command` or a `url`. See [MCP](mcp.md).
    SERVERS: Value = "mcp_servers" => {}, map_of(Kind::Map);
}
