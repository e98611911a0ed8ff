# shellcheck shell=bash
# Fetches Debian's packages and sources for any architecture, from the archives that this machine
# uses. apt runs on a state of its own, in apt/, so it needs no root and installs nothing.

# Prints "URI RELEASE" for each of them, the main archive first.
debian_archives() {
    # shellcheck disable=SC2016 # apt expands these
    apt-get indextargets --format '$(REPO_URI) $(RELEASE)' 'Origin: Debian' | sort -ru
}

private_apt() {
    apt-get -qq -o APT::Architecture="$architecture" -o APT::Architectures="$architecture" \
        -o Dir::State="$apt_state" -o Dir::State::status=/dev/null -o Dir::Cache="$apt_state" \
        -o Dir::Etc::SourceList="$apt_state/sources.list" -o Dir::Etc::SourceParts=/dev/null \
        -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" "$@"
}

# apt_prepare DEBIAN-ARCHITECTURE
apt_prepare() {
    local keys='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'
    architecture=$1 apt_state=$PWD/apt
    mkdir -p apt/{lists,archives}/partial
    debian_archives | sed "s|.*|deb $keys & main\ndeb-src $keys & main|" >apt/sources.list
    private_apt update
}

# apt_unpack DIRECTORY PACKAGE...: leaves the package files in the current directory.
apt_unpack() {
    local package
    private_apt download "${@:2}"
    mkdir -p "$1"
    for package in "${@:2}"; do
        dpkg-deb --fsys-tarfile "$package"_*.deb | tar -x -C "$1" --keep-directory-symlink
    done
}

# apt_source PACKAGE: unpacks it, patched, in a directory of its name.
apt_source() {
    private_apt source --download-only --only-source "$1"
    dpkg-source -q --no-check -x "$1"_*.dsc "$1" >/dev/null
}

# make_archive ARCHIVE COMPILER-COMMAND SOURCE...: for libraries that Debian ships only as shared.
make_archive() {
    local objects
    objects=$(mktemp -d objects.XXXXXX)
    # shellcheck disable=SC2016 # the inner shell expands these
    printf '%s\n' "${@:3}" | xargs -P "$(nproc)" -n 1 \
        sh -c "$2"' -w -c "$1" -o "$0/$(echo "$1" | tr / -).o"' "$objects"
    ar rcs "$1" "$objects"/*.o
    rm -r "$objects"
}

# build_zydis ROOT COMPILER-COMMAND
build_zydis() {
    apt_source zydis
    apt_unpack "$1" libzycore-dev # of which it uses only headers
    cp -r zydis/include/Zydis "$1/usr/include"
    make_archive "$1/usr/lib/libZydis.a" "$2 -DNDEBUG -I$1/usr/include -Izydis/src" zydis/src/*.c
}
