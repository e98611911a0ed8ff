#!/usr/bin/env bash
# Unpacks Debian's packages for a guest into the current directory:
#
#   tests/guest/fetch.sh PROCESSOR
#
#   kernel   for that processor
#   root/    its system, which is both the guest and what flamewalk is linked against
#   cross/   the cross compiler, which cannot be installed beside gcc-multilib
#
# apt runs on a state of its own, so the host's packages and architectures stay as they are.
set -euo pipefail

processor=$1
# shellcheck source=tests/guest/processors.sh
. "$(dirname "$0")/processors.sh"

guest=(bash coreutils dash diffutils findutils grep sed mawk mount util-linux bsdutils procps zstd
    gzip base-files libc-bin gcc libc6-dev libdw-dev libelf-dev libzstd-dev zlib1g-dev libzydis-dev
    libcapstone-dev libisal-dev libiberty-dev libjansson-dev libcmocka-dev python3 "${runtimes[@]}")
cross=({gcc,cpp}-12-"$triplet" "libgcc-12-dev-$debian_name-cross")

# apt_in STATE COMMAND ARGUMENT...
apt_in() {
    local state=$PWD/apt/$1
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    "$2" -qq -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" \
        -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" "${@:3}"
}

# guest_apt COMMAND ARGUMENT...
guest_apt() {
    apt_in guest "$1" -o APT::Architecture="$debian_name" -o APT::Architectures="$debian_name" \
        -o Dir::Etc::SourceList="$PWD/apt/sources.list" -o Dir::Etc::SourceParts=/dev/null "${@:2}"
}

# unpack DIRECTORY PACKAGE-FILE...
unpack() {
    local package
    for package in "${@:2}"; do
        dpkg-deb --fsys-tarfile "$package" | tar -x -C "$1" --keep-directory-symlink \
            --exclude=./usr/share/{doc,man,info,locale} --exclude='*/lib/modules/*/kernel' \
            --exclude='./usr/lib/linux-image-*'
    done
}

wanted="$release ${guest[*]} ${cross[*]}"
[[ $(cat fetched 2>/dev/null) != "$wanted" ]] || exit 0
echo "check-$processor: fetching Debian's kernel, libraries and compiler into $PWD"
rm -rf apt root cross ./*.deb
mkdir -p root/usr/{bin,sbin,lib} cross
ln -s usr/{bin,sbin,lib} root/

apt_in host apt-get update
apt_in host apt-get download "${cross[@]}"
unpack cross ./*.deb

# The guest's release comes from wherever the host's does.
# shellcheck disable=SC2016 # a field of apt's
archive=$(apt_in host apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $archive $release main" \
    >apt/sources.list
guest_apt apt-get update
guest_apt apt-get install --download-only --no-install-recommends "${guest[@]}"
kernel=$(guest_apt apt-cache depends "linux-image-$debian_name" | awk '/Depends: linux-image/ { print $2 }')
guest_apt apt-get download "$kernel"
unpack root apt/guest/archives/*.deb "$kernel"_*.deb
mv root/boot/vmlinu[xz]-* kernel
ln -s mawk root/usr/bin/awk
[[ ! -e root/usr/lib/jvm ]] || ln -s ../lib/jvm/default-java/bin/java root/usr/bin/java
# Links must lead to the same file from the host as in the guest.
find root/usr/lib -type l -lname '/*' -printf '%l %p\n' | while read -r target link; do
    ln -sfnr "root$target" "$link"
done

rm -rf apt ./*.deb
echo "$wanted" >fetched
