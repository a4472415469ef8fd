# shellcheck shell=bash
# Real clients of the HTTP API. hermes-agent-api-client needs Python 3.13.

if python3 -c 'import sys; sys.exit(sys.version_info >= (3, 13))'; then
    [ -x "$CI_CACHE/python313/bin/python3" ] ||
        micromamba create -q -y --no-pyc -p "$CI_CACHE/python313" -c conda-forge python=3.13 pip
    PATH=$CI_CACHE/python313/bin:$PATH
fi
python_env http-clients openai==3.76.1 hermes-agent-api-client==0.3.3 schemathesis==4.32.5 \
    openai-agents==0.30.0 'pydantic-ai-slim[openai]==2.85.0' langchain-openai==1.8.11
