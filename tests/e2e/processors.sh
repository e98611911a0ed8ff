# shellcheck shell=bash
# What is particular to aarch64 and riscv64. `make check-aarch64` and `make check-riscv64` run these
# on any host.

readonly START='_start;__libc_start_main;[^;]+;main'
readonly SIGNED=-mbranch-protection=standard
readonly NO_TABLES=(-fno-asynchronous-unwind-tables -fno-unwind-tables)

# expect_right WHAT PATTERN AMONG: at least 99% of the stacks that match AMONG match PATTERN.
expect_right() {
    expect_share "$2" 99 100 "$3"
    note "$1: $(count "$2") of $(count "$3") stacks are right"
}

# expect_shape WHAT SHAPE FRAMES [OPTION...]
expect_shape() {
    record -F 2000 "${@:4}" -- ./shapes "$2"
    expect_right "$1" "^shapes;$START;$3;middle;leaf$" ';leaf$'
}

test_chain_without_frame_pointers() {
    need_machine aarch64 riscv64
    build chain.c -fomit-frame-pointer
    record -- ./chain plain 1000
    expect_right "all samples" "^chain;$START;plain;outer;middle(;|$)" ''
    expect_share "^chain;$START;plain;outer;middle;leaf$" 100 100 ';leaf$'
}

test_signal_handler() {
    need_machine aarch64 riscv64
    build shapes.c -fomit-frame-pointer
    local mode
    for mode in auto dwarf; do
        expect_shape $mode signal 'interrupted;__(kernel|vdso)_rt_sigreturn;handler' --unwind $mode
    done
}

test_generated_code_in_a_perf_map() {
    need_machine aarch64 riscv64
    build kernels.c -fomit-frame-pointer
    record -- ./kernels listed
    local drive="^kernels;$START;drive"
    expect_right leaf "$drive;bare_\[j\]$" 'bare_\[j\]$'
    expect_right "long loop" "$drive;unrolled_\[j\]$" 'unrolled_\[j\]$'
    expect_right callback "$drive;outer_\[j\];inner_\[j\];callback$" 'callback$'

    need_feature CAPSTONE
    flamewalk annotate bare out.zst >listing
    expect_text listing ' > mul (x3, x3, x3|a3, a3, a3)$'
    flamewalk annotate callback out.zst >listing
    expect_text listing ' (b\.ne #|c\.bnez a[0-7], )0x[0-9a-f]+'
}

test_generated_code_in_a_memfd() {
    need_machine aarch64 riscv64
    build kernels.c -fomit-frame-pointer
    record -- ./kernels memfd
    local code='generated_\[j\]'
    expect_right leaves "^kernels;$START;drive;$code$" "$code$"
    expect_right callback "^kernels;$START;drive;$code;$code;callback$" 'callback$'
}

test_pointer_authentication() {
    need_machine aarch64
    grep -qw paca /proc/cpuinfo || skip "this processor does not sign pointers"
    build shapes.c $SIGNED
    expect_shape .eh_frame plain plain --unwind dwarf
    expect_shape fp plain plain --unwind fp
    expect_shape "past the copy" huge huge_frame
    build shapes.c -mbranch-protection=pac-ret+leaf+b-key -march=armv8.3-a
    expect_shape "B key" signal 'interrupted;[^;]+;handler' --unwind dwarf
    expect_shape "B key, fp" plain plain --unwind fp
    build shapes.c $SIGNED -g "${NO_TABLES[@]}"
    expect_shape .debug_frame plain plain --unwind dwarf
    objcopy --strip-debug shapes
    expect_shape "no tables" plain plain
}

test_frame_pointers_and_the_link_register() {
    need_machine aarch64 riscv64
    # Debian's C library keeps frame pointers only on aarch64.
    local root=$START leaves
    [[ $(uname -m) == aarch64 ]] || root='[^;]+;main'
    for leaves in omit no-omit; do
        build shapes.c -fno-omit-frame-pointer -m$leaves-leaf-frame-pointer
        record -F 2000 --unwind fp -- ./shapes plain
        expect_right "$leaves, leaf" "^shapes;$root;plain;middle;leaf$" ';leaf$'
        record -F 2000 --unwind fp -- ./shapes brief
        expect_right "$leaves, prologues" "^shapes;$root;call_briefly(;brief(;nothing)?)?$" \
            'brief(ly)?$|nothing$'
    done
}

test_frame_pointers_through_stubs_and_the_vdso() {
    need_machine aarch64
    build shapes.c -fno-omit-frame-pointer -momit-leaf-frame-pointer
    record -F 2000 --unwind fp -- ./shapes vdso
    expect_right "short calls" "^shapes;$START;read_clock;clock_gettime(@plt|;__kernel_.*)?$" \
        clock_gettime
}

test_shared_prologues() {
    need_machine riscv64
    build shapes.c -Os -msave-restore
    expect_shape tables plain plain
    build shapes.c -Os -msave-restore "${NO_TABLES[@]}"
    expect_shape "no tables" plain plain
}

test_ordinary_user() {
    need_machine aarch64 riscv64
    build kernels.c -fomit-frame-pointer
    unprivileged flamewalk record -q -o out.zst -- ./kernels listed
    unfold out.zst
    expect_right "all samples" "^kernels;$START;drive(;|$)" ''
    expect_share '_\[j\]' 80
}

test_stubs_are_named() {
    need_machine aarch64 riscv64
    local flags=()
    [[ $(uname -m) != aarch64 ]] || flags=("$SIGNED")
    build shapes.c "${flags[@]}"
    record -F 4000 -- ./shapes plt
    expect_share "^shapes;$START;call_library;strlen@plt$" 1
    expect_no_stack '[;]\$[xd]'
    expect_share truncated 0 3
}

test_recording_opens_on_any_machine() {
    local file=$TESTS/recordings/aarch64.zst
    flamewalk export "$file" -o - | cmp - <(zstd -dcq "$file")
    unfold "$file"
    expect_share ';main;drive;outer_\[j\];inner_\[j\];callback$' 20
    if [[ $FEATURES == *HAVE_CAPSTONE* ]]; then
        flamewalk annotate bare "$file" >listing
        expect_text listing ' > mul x3, x3, x3$'
        expect_text listing ' ret$'
    else
        expect_status 1 flamewalk annotate bare "$file"
        expect_text log 'built without Capstone'
    fi
    expect_status 0 flamewalk annotate bare "$file" --raw code.bin
    expect_text log 'objdump .*aarch64'
}
