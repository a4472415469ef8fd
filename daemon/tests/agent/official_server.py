"""A server built on the official MCP package: over stdio, or over HTTP if given a port."""

import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("official")


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.resource("note://motto")
def motto() -> str:
    return "measure twice"


@server.prompt()
def greet(name: str) -> str:
    return f"Greet {name} warmly."


if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run("stdio")
