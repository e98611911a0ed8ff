# shellcheck shell=bash
# Whole stacks from native code, however it was built.

readonly MAIN='^shapes;_start;.*;main'
readonly LEAF='middle;leaf$'
readonly NO_TABLES=(-fno-asynchronous-unwind-tables -fno-unwind-tables)

# expect_stack SHAPE PATTERN [OPTION...]: nearly every sample in `leaf` has that stack.
expect_stack() {
    record -F 2000 "${@:3}" -- ./shapes "$1"
    expect_share "$2" 98 100 ';leaf$'
}

test_thousands_of_frames() {
    build shapes.c
    expect_stack deep "$MAIN;(recurse;)+$LEAF"
    expect_equal "$(grep -m 1 ';leaf ' stacks | grep -o recurse | wc -l)" 1500
}

test_realigned_frame() {
    build shapes.c
    expect_stack realigned "$MAIN;realigned;$LEAF"
}

test_call_that_never_returns() {
    build shapes.c
    expect_stack noreturn "$MAIN;ends_in_call;finish;$LEAF"
}

test_signal_handler() {
    build shapes.c
    expect_stack signal "$MAIN;interrupted;[^;]+;handler;$LEAF"
}

test_coroutine() {
    build shapes.c
    expect_stack coroutine "^shapes;plain;$LEAF"
}

# expect_bottom BOTTOM PATTERN [OPTION...]
expect_bottom() {
    record -F 2000 "${@:3}" -- ./coroutines "$1"
    expect_share "^coroutines;$2;leaf$" 98 100 ';leaf$'
}

test_stacks_made_by_hand() {
    need_code_reader
    build coroutines.c
    expect_bottom stub may_return
    expect_bottom function may_return
    expect_bottom trampoline 'trampoline;may_return'
    expect_bottom null 'never_returns;may_return'
    expect_bottom dummy may_return
    if [[ $(uname -m) == x86_64 ]]; then
        expect_bottom null-at-top may_return
    else # the kernel's copy stops short of the top, which is seen only once holding has begun
        record -F 2000 -- ./coroutines null-at-top
        expect_share '^coroutines;may_return;leaf$' 70 100 ';leaf$'
        expect_share '^coroutines;(\[truncated\];)?may_return;leaf$' 100 100 ';leaf$'
    fi
}

test_chains_on_stacks_made_by_hand() {
    need_code_reader
    build coroutines.c -O0
    expect_bottom stub may_return --unwind fp
    expect_bottom null 'never_returns;may_return' --unwind fp
    expect_bottom zeroed '\[truncated\];may_return' --unwind fp
}

test_broken_stacks_are_no_coroutines() {
    build coroutines.c
    expect_bottom zeroed '\[truncated\];may_return'
    expect_bottom garbage '\[truncated\];never_returns;may_return'
    expect_bottom pointer '\[truncated\];(.*;)?may_return'
}

test_boost_fibre() {
    need_code_reader
    g++ -E -x c++ - <<<'#include <boost/context/fiber.hpp>' >/dev/null 2>&1 ||
        missing "Boost.Context is not installed"
    build fibres.cpp -lboost_context
    record -F 2000 -- ./fibres
    expect_share '^fibres;[^;]*fiber_entry[^;]*;leaf$' 98 100 ';leaf$'
}

test_ruby_fiber() {
    need_program ruby
    record -F 2000 -- ruby -e 'Fiber.new { i = 0; i += 1 while i < 30_000_000 }.resume'
    expect_share truncated 0 5
}

test_vdso() {
    build shapes.c
    record -F 2000 -- ./shapes vdso
    expect_share "$MAIN;read_clock" 90
    expect_share truncated 0 1
}

test_linkers_and_lazy_binding() {
    local linker
    for linker in bfd gold lld mold; do
        need_program "ld.$linker"
        build shapes.c -fuse-ld=$linker -Wl,-z,lazy
        LD_BIND_NOT=1 record -F 2000 -- ./shapes plt
        expect_share "$MAIN;call_library" 90
        expect_share truncated 0 2
    done
}

test_static_and_not_position_independent() {
    build shapes.c -static
    expect_stack callback "$MAIN;sort;.*compare;leaf$"
    expect_stack thread "^shapes;([^;]*clone[^;]*|thread_start);start_thread;worker;plain;$LEAF" --unwind dwarf
}

test_debug_frame_compressed_and_in_a_separate_file() {
    build shapes.c -g -gz "${NO_TABLES[@]}"
    expect_stack plain "$MAIN;plain;$LEAF" --unwind dwarf
    objcopy --only-keep-debug shapes shapes.debug
    objcopy --strip-all --add-gnu-debuglink=shapes.debug shapes
    expect_stack plain "$MAIN;plain;$LEAF" --unwind dwarf
}

test_no_tables_and_no_frame_pointers() {
    need_code_reader
    build shapes.c -fomit-frame-pointer "${NO_TABLES[@]}"
    expect_stack callback "$MAIN;sort;.*compare;leaf$"
    expect_stack realigned "$MAIN;realigned;$LEAF"
    expect_stack noreturn "$MAIN;ends_in_call;finish;$LEAF"
}

test_musl() {
    need_code_reader
    need_program musl-gcc
    local linking
    for linking in -static -pie; do
        musl-gcc -O2 $linking "$TESTS/workloads/shapes.c" -o shapes
        expect_stack callback '^shapes;[^;]+(;[^;]+)?;main;sort;.*compare;leaf$'
        expect_no_stack 'truncated.*leaf$'
        expect_stack thread ";worker;plain;$LEAF"
        expect_no_stack 'truncated.*leaf$'
    done
    expect_stack signal ";main;interrupted;[^;]+;handler;$LEAF"
}

test_go() {
    need_code_reader
    need_program go
    go build -o shapes "$TESTS/workloads/goroutine.go"
    record -F 2000 -- ./shapes
    local root='^shapes;runtime\.goexit[^;]*;main\.main\.(func|gowrap)1;main\.worker[^;]*;main\.middle'
    expect_share "$root;main\.leaf$" 98 100 'main\.leaf$'
    expect_share truncated 0 2
}

test_frame_pointers_carry_on_past_the_copy() {
    build shapes.c -fno-omit-frame-pointer
    expect_stack huge ";main;huge_frame;$LEAF"
    expect_no_stack 'truncated.*leaf$'
    expect_stack signal-stack ";main;interrupted;[^;]+;handler;$LEAF"
}

# expect_held SHAPE CALLS [LAUNCHER]: the samples that come before holding has begun are marked.
expect_held() {
    "${3-unprivileged}" flamewalk record -o out.zst -F 2000 --unwind dwarf -- ./shapes "$1" 2>log
    unfold out.zst
    expect_share "$MAIN;$2;$LEAF" 70 100 ';leaf$'
    expect_share "$MAIN;$2;$LEAF|^shapes;\[truncated\];" 100 100 ';leaf$'
}

test_stacks_go_on_past_the_copy() { # timed
    build shapes.c -fomit-frame-pointer
    chmod 777 .
    expect_held huge huge_frame
    expect_held signal-stack 'interrupted;[^;]+;handler'
    # The emulated riscv64 reads so slowly that only a real-time holder keeps its CPU to the end.
    local launcher=unprivileged
    [[ $(uname -m) != riscv64 ]] || launcher='command'
    expect_held very-deep 'recurse(;recurse)*' $launcher
    expect_equal "$(grep ';main;.*leaf ' stacks | awk '{ print gsub(/;recurse/, "") }' | sort -u)" 12000
}

test_a_cpu_that_we_may_not_use_leaves_stacks_marked() { # alone
    need_root
    local group=/sys/fs/cgroup/cpuset/flamewalk-test-$$
    (($(nproc) > 1)) || skip "needs two CPUs"
    mkdir "$group" 2>/dev/null || skip "needs a cpuset hierarchy of cgroup version 1"
    at_exit "rmdir $group"
    cat "$group/../cpuset.mems" >"$group/cpuset.mems"
    echo 0 >"$group/cpuset.cpus"
    build shapes.c -fomit-frame-pointer
    # shellcheck disable=SC2016
    sh -c 'echo $$ >"$0/tasks" && exec "$@"' "$group" flamewalk record -o out.zst -F 2000 -- \
        sh -c 'echo $$ >"$0/../tasks" && exec taskset -c 1 ./shapes huge' "$group" 2>log
    unfold out.zst
    expect_share "^shapes;\[truncated\];(main;)?huge_frame;$LEAF" 98 100 ';leaf$'
    expect_text log 'a CPU that flamewalk may not use'
}

test_corrupt_stacks_are_marked() {
    build shapes.c -fno-omit-frame-pointer
    expect_stack bad-return "^shapes;\[truncated\];corrupt;$LEAF"
    [[ $(uname -m) == x86_64 ]] || return 0 # elsewhere the tables do not go by the frame pointer
    expect_stack bad-link "^shapes;\[truncated\];main;corrupt;$LEAF"
}

test_chains_are_complete_at_stripped_start_code() {
    local shape
    build shapes.c -O0 -static -s
    for shape in plain thread; do
        record -F 2000 --unwind fp -- ./shapes $shape
        expect_share truncated 0 5
    done
    build shapes.c -fomit-frame-pointer
    expect_stack plain '^shapes;\[truncated\];.*leaf$' --unwind fp
}

test_32_bit_process() {
    need_machine x86_64
    build shapes.c -m32 -O0 -idirafter "/usr/include/$(gcc -dumpmachine)" 2>/dev/null ||
        missing "no 32-bit C library"
    ./shapes || (($? == 2)) || skip "this kernel runs no 32-bit programs"
    expect_stack plain ";main;plain;$LEAF"
    expect_no_stack 'truncated.*leaf$'
    expect_stack thread ";worker;plain;$LEAF"
    expect_no_stack 'truncated.*leaf$'
}
