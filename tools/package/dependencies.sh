# shellcheck shell=sh
# What the build needs, and each system's packages for it. configure and tools/quickstart read this.

# A dash stands for no package.
dependencies='
name       apt-get               dnf                    apk                 pacman
compiler   gcc                   gcc                    gcc                 gcc
make       make                  make                   make                make
libc       libc6-dev             glibc-devel            musl-dev            glibc
linux      linux-libc-dev        kernel-headers         linux-headers       linux-api-headers
argp       -                     -                      argp-standalone     -
queue.h    -                     -                      bsd-compat-headers  -
libelf     libelf-dev            elfutils-libelf-devel  elfutils-dev        libelf
libdw      libdw-dev             elfutils-devel         elfutils-dev        libelf
zstd       libzstd-dev           libzstd-devel          zstd-dev            zstd
zlib       zlib1g-dev            zlib-devel             zlib-dev            zlib
zydis      libzydis-dev          zydis-devel            -                   zydis
capstone   libcapstone-dev       capstone-devel         capstone-dev        capstone
isal       libisal-dev           isa-l-devel            isa-l-dev           isa-l
libiberty  libiberty-dev         binutils-devel         binutils-dev        binutils
jansson    libjansson-dev        jansson-devel          jansson-dev         jansson
curl       libcurl4-openssl-dev  libcurl-devel          curl-dev            curl
scdoc      scdoc                 scdoc                  scdoc               scdoc'

# shellcheck disable=SC2034 # for the scripts that read this
optional='zydis capstone isal libiberty jansson curl scdoc'

# This system's package manager, or nothing if it is none of the table's.
manager=
for each in pacman apk dnf apt-get; do
    ! command -v $each >/dev/null || manager=$each
done

# packages_of [NAME]: the packages for NAME, or for everything, each after a space.
packages_of() {
    echo "$dependencies" | awk -v manager="$manager" -v name="${1-}" '
        $1 == "name" { for (i = 2; i <= NF; i++) if ($i == manager) column = i; next }
        column && (!name || $1 == name) && $column != "-" && !seen[$column]++ {
            printf " %s", $column
        }'
}

# install_line PACKAGES: the command that root would give.
install_line() {
    case $manager in
    apk) echo "apk add$1" ;;
    pacman) echo "pacman -S --needed$1" ;;
    *) echo "$manager install$1" ;;
    esac
}
