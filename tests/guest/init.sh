#!/bin/bash
# The guest's first process: runs the tests, and turns the machine off.
export PATH=/usr/bin:/usr/sbin HOME=/root LANG=C.UTF-8

mkdir -p /proc /sys /dev
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
# Until some controller is enabled, as any init system does, new cgroups cannot be sampled.
echo +pids >/sys/fs/cgroup/cgroup.subtree_control
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
chmod 755 /
chmod 1777 /tmp /var/tmp /dev/shm
printf '%s\n' root:x:0:0::/root:/bin/sh nobody:x:65534:65534::/:/bin/sh >/etc/passwd

# Debian's default, 3, lets no ordinary user sample.
sysctl -q kernel.perf_event_paranoid=2

echo "$(uname -srm), with pages of $(getconf PAGESIZE) bytes"
read -ra unit_tests </build/unit_tests
cd /build &&
    OWN_MACHINE=1 SLOWDOWN=4 JAVA_CLASSES=/build/java FEATURES=$(<features) SANITIZE='' \
        /source/tests/run "$(<pattern)" "${unit_tests[@]}" &&
    echo "the guest has passed"

echo o >/proc/sysrq-trigger
sleep 60
