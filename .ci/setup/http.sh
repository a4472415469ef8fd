# shellcheck shell=bash
# Real clients of the HTTP API. hermes-agent-api-client needs Python 3.13.

http_clients=(openai==3.76.1 hermes-agent-api-client==0.3.3 schemathesis==4.32.5)
export HERMESD_TEST_HTTP_CLIENTS=$CI_CACHE/http-clients

if python3 -c 'import sys; sys.exit(sys.version_info < (3, 13))'; then
    python_env http-clients "${http_clients[@]}"
else
    [ -x "$CI_CACHE/python313/bin/python3" ] ||
        micromamba create -q -y -p "$CI_CACHE/python313" -c conda-forge python=3.13 pip
    PATH=$CI_CACHE/python313/bin:$PATH python_env http-clients "${http_clients[@]}"
fi
