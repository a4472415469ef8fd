# shellcheck shell=bash
# An sshd to run on loopback, and an image made from the Debian tree, so that nothing is pulled.

# RUNLEVEL=1 keeps the package from starting a system-wide sshd.
RUNLEVEL=1 apt_install openssh-client openssh-server
mkdir -p /run/sshd

# shellcheck source=.ci/setup/debian-root.sh
. .ci/setup/debian-root.sh
export HERMESD_TEST_IMAGE=hermesd-test:debian
if ! docker image inspect "$HERMESD_TEST_IMAGE" >/dev/null 2>&1; then
    tar -C "$HERMESD_TEST_ROOT" -c . | docker import - "$HERMESD_TEST_IMAGE" >/dev/null
fi
