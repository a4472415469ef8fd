# shellcheck shell=bash
# A small Debian tree. The systemd tests boot it, and the Docker tests import it as an image.

export HERMESD_TEST_ROOT=$CI_CACHE/debian-root
if [ ! -e "$HERMESD_TEST_ROOT.done" ]; then
    apt_install debootstrap
    rm -rf --one-file-system "$HERMESD_TEST_ROOT"
    debootstrap --variant=minbase --include=systemd,dbus,dbus-user-session,libpam-systemd,procps,python3 \
        trixie "$HERMESD_TEST_ROOT" >"$HERMESD_TEST_ROOT.log"
    rm -f "$HERMESD_TEST_ROOT"/var/cache/apt/archives/*.deb
    touch "$HERMESD_TEST_ROOT.done"
fi
