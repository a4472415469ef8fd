# shellcheck shell=bash
# PyYAML, to show that Python Hermes reads what hermesd writes.

python_env config PyYAML==6.0.3
export CONFIG_PYTHON=$CI_CACHE/config/bin/python
