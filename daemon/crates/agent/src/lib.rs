//! The turn loop, the prompt, tools, skills, approvals and MCP.
