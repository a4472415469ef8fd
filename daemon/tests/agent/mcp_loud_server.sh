#!/usr/bin/env bash
# A stdio MCP server that sends too much. $1 is what it sends when its one tool is called, or `start`.

reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
many() { yes "$1" | head -n "$2" | tr -d '\n'; }

[[ $1 == start ]] && exec yes x
while read -r line; do
    [[ $line =~ \"id\":([0-9]+) ]] || continue
    id=${BASH_REMATCH[1]}
    case $line:$1 in
    *'"initialize"'*)
        reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}'
        ;;
    *'"tools/list"'*:tools) reply "{\"tools\":[$(many '{"name":"more","inputSchema":{}},' 5000){\"name\":\"go\",\"inputSchema\":{}}]}" ;;
    *'"tools/list"'*) reply '{"tools":[{"name":"go","inputSchema":{"type":"object"}}]}' ;;
    *:lines) touch called && yes x ;;
    *:stderr) touch called && yes 'a log line' >&2 ;;
    *:requests) seq 1000000000 | sed 's/.*/{"jsonrpc":"2.0","id":&,"method":"ping"}/' ;;
    *:wide) reply "{\"content\":[],\"structuredContent\":{\"rows\":[$(many 7, 70000)8]}}" ;;
    esac
done
