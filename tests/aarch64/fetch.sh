#!/usr/bin/env bash
# Unpacks Debian's packages for the aarch64 tests into the current directory:
#
#   root/    an arm64 system, which is both the guest and what flamewalk is linked against
#   cross/   the cross compiler, which cannot be installed beside gcc-multilib
#
# apt runs on a state of its own, so the host's packages and architectures stay as they are.
set -euo pipefail

guest=(bash coreutils dash diffutils findutils grep sed mawk mount util-linux bsdutils procps zstd
    gzip base-files libc-bin gcc libc6-dev libdw-dev libelf-dev libzstd-dev zlib1g-dev libzydis-dev
    libcapstone-dev libisal-dev libiberty-dev libjansson-dev libcmocka-dev libsqlite3-0 libssl3)
cross=(gcc-12-aarch64-linux-gnu cpp-12-aarch64-linux-gnu libgcc-12-dev-arm64-cross)

# apt_for ARCHITECTURE COMMAND ARGUMENT...
apt_for() {
    local state=$PWD/apt/$1
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    "$2" -qq -o APT::Architecture="$1" -o APT::Architectures="$1" -o Dir::State="$state" \
        -o Dir::State::status="$state/status" -o Dir::Cache="$state" -o Debug::NoLocking=true \
        -o APT::Sandbox::User="$(id -un)" "${@:3}"
}

# unpack DIRECTORY PACKAGE-FILE...
unpack() {
    local package
    for package in "${@:2}"; do
        dpkg-deb --fsys-tarfile "$package" | tar -x -C "$1" --keep-directory-symlink \
            --exclude=./usr/share/{doc,man,info,locale} --exclude=./lib/modules \
            --exclude='./usr/lib/linux-image-*'
    done
}

wanted="${guest[*]} ${cross[*]}"
[[ $(cat fetched 2>/dev/null) != "$wanted" ]] || exit 0
echo "check-aarch64: fetching Debian's arm64 kernel, libraries and compiler into $PWD"
rm -rf apt root cross
mkdir -p root/usr/{bin,sbin,lib} cross
ln -s usr/{bin,sbin,lib} root/

apt_for arm64 apt-get update
apt_for arm64 apt-get install --download-only --no-install-recommends "${guest[@]}"
kernel=$(apt_for arm64 apt-cache depends linux-image-arm64 | awk '/Depends:/ { print $2 }')
apt_for arm64 apt-get download "$kernel"
unpack root apt/arm64/archives/*.deb "$kernel"_*.deb
mv root/boot/vmlinuz-* kernel
ln -s mawk root/usr/bin/awk
# Links must lead to the same file from the host as in the guest.
find root/usr/lib -type l -lname '/*' -printf '%l %p\n' | while read -r target link; do
    ln -sfnr "root$target" "$link"
done

host=$(dpkg --print-architecture)
apt_for "$host" apt-get update
apt_for "$host" apt-get download "${cross[@]}"
unpack cross ./*{-gnu,-cross}_*.deb

rm -rf apt ./*.deb
echo "$wanted" >fetched
