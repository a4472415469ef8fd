//! MCP servers.

keys! {}
