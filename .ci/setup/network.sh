# shellcheck shell=bash
# Real clients of the sandboxes' proxy. Python checks certificates strictly from 3.13, and Node
# reads the proxy variables from 24.5.

[ -x "$HERMESD_TEST_PROXY_CLIENTS/bin/gh" ] ||
    micromamba create -q -y --no-pyc -p "$HERMESD_TEST_PROXY_CLIENTS" -c conda-forge \
        python=3.13 pip 'nodejs>=24.5' gh
