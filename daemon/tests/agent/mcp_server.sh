#!/usr/bin/env bash
# A stdio MCP server with the habits of real ones: log lines on stdout, a paged tool list, odd names.

reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
text() { reply "{\"content\":[{\"type\":\"text\",\"text\":\"$1\"}]${2:-}}"; }
tools() {
    local name list=
    for name in "$@"; do list+="{\"name\":\"$name\",\"inputSchema\":{\"type\":\"object\"},$output},"; done
    printf '"tools":[%s]' "${list%,}"
}

output='"outputSchema":{"type":"object","properties":{"answer":{"type":"integer"}},"additionalProperties":false}'
long=$(printf 'long%.0s' {1..20})
extra=(${EXTRA_TOOL:+"$EXTRA_TOOL"})
advice=${ADVICE:+,\"instructions\":\"$ADVICE\"}
echo "starting up"
while read -r line; do
    [[ $line =~ \"id\":([0-9]+) ]] || continue
    id=${BASH_REMATCH[1]}
    echo "log: got request $id"
    case $line in
    *'"initialize"'*)
        [[ $line =~ \"protocolVersion\":\"([^\"]*) ]] && revision=${BASH_REMATCH[1]}
        reply '{"protocolVersion":"2025-06-18","capabilities":{"tools":{"listChanged":true}},"serverInfo":{"name":"t","version":"1"}'"$advice}"
        ;;
    *'"cursor":"2"'*) reply "{$(tools a.b a-b "$long" crash hang freeze grow "${extra[@]}")}" ;;
    *'"tools/list"'*) reply "{$(tools env fail detail pid),\"nextCursor\":\"2\"}" ;;
    *'"name":"env"'*) text "own=${OWN_SETTING:-} secret=${OWN_PHRASE:-} granted=${GRANTED_TOKEN:-}" ;;
    *'"name":"fail"'*) text "no luck $id" ',"isError":true' ;;
    *'"name":"detail"'*) text "see the structure" ',"structuredContent":{"answer":42,"undeclared":true}' ;;
    *'"name":"crash"'*) exit 1 ;;
    *'"name":"hang"'*) touch hanging ;;
    *'"name":"freeze"'*) sleep 600 ;;
    *'"ping"'*) reply '{}' ;;
    *'"name":"pid"'*) text $$ ;;
    *'"name":"slow"'*) sleep 0.5 && text "done" ;;
    *'"name":"revision"'*) text "$revision" ;;
    *'"name":"grow"'*)
        extra=(grown)
        echo '{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}'
        text grew
        ;;
    *) [[ $line =~ \"name\":\"([^\"]*) ]] && text "called ${BASH_REMATCH[1]}" ;;
    esac
done
