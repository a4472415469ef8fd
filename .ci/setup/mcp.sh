# shellcheck shell=bash
# The official MCP package, for a real server to talk to.

python_env mcp mcp==2.4.1
export HERMESD_TEST_MCP_PYTHON=$CI_CACHE/mcp/bin/python
