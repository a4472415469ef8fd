# shellcheck shell=bash
# Chromium, for the browser tests.

apt_install chromium
