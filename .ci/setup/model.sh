# shellcheck shell=bash
# The private-CA test makes its certificates with it.
apt_install openssl
