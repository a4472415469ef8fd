#!/bin/sh
# boot.sh TREE SCRATCH CGROUP: runs TREE's systemd as PID 1 of new namespaces.
# Changes go to a tmpfs over TREE, so every boot starts clean.
set -eu

if [ "$$" != 1 ]; then
    echo $$ >"$3/cgroup.procs"
    exec unshare --cgroup --ipc --mount --net --pid --uts --fork --kill-child sh "$0" "$@"
fi

mount -t tmpfs -o mode=755 changes "$2"
mkdir "$2/upper" "$2/work" "$2/root"
mount -t overlay -o "lowerdir=$1,upperdir=$2/upper,workdir=$2/work" root "$2/root"
cd "$2/root"

mount -t proc proc proc
# Read-only while booting, so that systemd-sysctl leaves the host's kernel settings alone.
mount -o bind,ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t cgroup2 cgroup2 sys/fs/cgroup
mount -t tmpfs -o mode=755 dev dev
for device in full null random tty urandom zero; do cp -a "/dev/$device" dev; done
mkdir dev/pts
mount -t devpts -o ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx

pivot_root . mnt
umount --lazy /mnt
mount --make-rshared /
exec setpriv --bounding-set -sys_module,-sys_rawio,-sys_time env -i container=test /lib/systemd/systemd
