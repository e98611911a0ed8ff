# shellcheck shell=bash disable=SC2034 # for the scripts that read this
# What differs between the guests. Reads `processor`, which is a name that `uname -m` prints.

case ${processor-} in
aarch64)
    debian_name=arm64 release=bookworm # with Linux 6.1, which tries the paths for older kernels
    qemu_package=qemu-system-arm console=ttyAMA0
    runtimes=(default-jre-headless nodejs)
    # qemu's own algorithm for pointer authentication is many times faster to emulate than Arm's.
    cpu=max,pauth-impdef=on,sve-max-vq=2
    ;;
riscv64)
    debian_name=riscv64 release=trixie
    qemu_package=qemu-system-misc console=ttyS0
    cpu=rv64 runtimes=()
    ;;
*)
    echo "there is no guest for '${processor-}'" >&2
    exit 2
    ;;
esac
triplet=$processor-linux-gnu
