# shellcheck shell=bash disable=SC2154 # run sets `source` and `work`
# Debian systems in directories. They mount nothing that outlives a command.

# fresh_root RELEASE: a minimal system in root/, with a copy of the source in /root/flamewalk.
fresh_root() {
    local base=$work/$1.base archive
    if [[ ! -d $base ]]; then
        archive=$(debian_archives | awk '$2 !~ /-/ && !found++ { print $1 }')
        rm -rf "$base.partial"
        debootstrap --variant=minbase "$1" "$base.partial" "$archive"
        mv "$base.partial" "$base"
    fi
    rm -rf root
    cp -a "$base" root
    # It reaches the network as this machine does.
    cp /etc/{hosts,resolv.conf} root/etc
    cp /etc/ssl/certs/ca-certificates.crt root/etc/host-certificates.crt
    echo force-unsafe-io >root/etc/dpkg/dpkg.cfg.d/quick
    # No package may start a service.
    printf '#!/bin/sh\nexit 101\n' >root/usr/sbin/policy-rc.d
    chmod +x root/usr/sbin/policy-rc.d
    mkdir root/root/flamewalk
    git -C "$source" ls-files -z --cached --others --exclude-standard |
        tar -c -C "$source" --null -T - | tar -x -C root/root/flamewalk
}

# enter DIRECTORY COMMAND...: unlike chroot, this leaves the command free to make namespaces.
enter() {
    mkdir -p "$1"/{proc,sys,dev,.host}
    # shellcheck disable=SC2016 # the inner shell expands these
    env -i HOME=/root PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin \
        NODE_EXTRA_CA_CERTS=/etc/host-certificates.crt unshare --mount sh -ec '
        mount --bind "$0" "$0"
        cd "$0"
        for each in proc sys dev; do mount --rbind /$each $each; done
        if [ -x bin/umount ]; then
            pivot_root . .host
            umount -l /.host
            exec "$@"
        fi
        exec chroot . "$@"' "$(realpath "$1")" "${@:2}"
}

# inside SHELL-COMMAND
inside() {
    enter root bash -ec "cd; $1"
}

install_packages() {
    inside "apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $* >/dev/null"
}
