#!/usr/bin/env bash
# A stdio MCP server that answers from the files in a directory: tools.json, and NAME.json for a call.

reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }

while read -r line; do
    [[ $line =~ \"id\":([0-9]+) ]] || continue
    id=${BASH_REMATCH[1]}
    case $line in
    *'"initialize"'*)
        reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}'
        ;;
    *'"tools/list"'*) reply "$(<"$1/tools.json")" ;;
    *'"ping"'*) reply '{}' ;;
    *) [[ $line =~ \"name\":\"([^\"]*) ]] && reply "$(<"$1/${BASH_REMATCH[1]}.json")" ;;
    esac
done
