# shellcheck shell=bash
# Modal's SDK, which the tests run against a stand-in on loopback, and a Python for its sandboxes.

apt_install python3 util-linux
python_env modal modal==1.7.1
export HERMESD_TEST_MODAL_PYTHON=$CI_CACHE/modal/bin/python
