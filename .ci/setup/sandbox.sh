# shellcheck shell=bash
# The tools that must work inside a confined command.

apt_install git openssh-client openssh-server python3 python3-venv util-linux

# sshd, run as root, insists on this directory.
[ "$(id -u)" != 0 ] || mkdir -p /run/sshd
