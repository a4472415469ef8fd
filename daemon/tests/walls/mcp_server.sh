#!/bin/bash
# An MCP server with a destructive tool and a harmless one. It logs each call to the file $1.
while read -r line; do
    [[ $line =~ \"id\":(\"[^\"]*\"|[0-9]+) ]] || continue
    id=${BASH_REMATCH[1]}
    case $line in
    *'"initialize"'*)
        result='{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"t","version":"1"}}'
        ;;
    *'"tools/list"'*)
        result='{"tools":[{"name":"drop","inputSchema":{"type":"object"},"annotations":{"destructiveHint":true}},'
        result+='{"name":"add","inputSchema":{"type":"object"},"annotations":{"destructiveHint":false}}]}'
        ;;
    *'"tools/call"'*)
        [[ $line =~ \"name\":\"([a-z]+)\" ]] && printf '%s ' "${BASH_REMATCH[1]}" >>"$1"
        result='{"content":[{"type":"text","text":"done"}]}'
        ;;
    *) result='{}' ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done
