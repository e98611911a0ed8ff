# shellcheck shell=bash
# Code that a JIT lists for debuggers is named with no switch.

build_objects() {
    build gdb_jit.c
    local name
    for name in port star; do
        gcc -O2 -g -c -DNAME=$name "$TESTS/workloads/jitted.c" -o $name.o
    done
}

# The code runs at once, and has no name until the recorder has first read the list.
test_llvm_with_lines_and_inlined_calls() { # timed
    need_program clang lli
    clang -O2 -g -c -emit-llvm "$TESTS/workloads/jitted.c" -o jitted.bc
    local kind
    for kind in mcjit orc; do
        record -- lli -jit-kind=$kind jitted.bc
        expect_share '^lli;_start;.*;main_\[j\];outer_\[j\];inner_\[j\];count_down_\[i\]$' 75 100 '_\[j\]'
    done
    need_machine x86_64
    need_feature ZYDIS
    record -o out.zst -o flamewalk.zst -- lli jitted.bc
    flamewalk annotate --by instruction inner >listing
    expect_text listing 'jitted\.c:6 in count_down'
    expect_text listing '%.* (add|dec|sub|jnz) '
}

# The entry, the object and the code all keep their addresses, and are replaced every 3 ms.
test_replaced_code_never_takes_another_name() { # timed
    build_objects
    record -- ./gdb_jit port.o star.o 3 800
    expect_no_stack 'run_left;star|run_right;port'
    expect_share ';main;run_left;port_\[j\];count_down_\[i\]$' 35 55
    expect_share ';main;run_right;star_\[j\];count_down_\[i\]$' 35 55
}

test_running_process_with_a_perf_map_has_single_frames() {
    build_objects
    start ./gdb_jit port.o star.o 20000 20000 map >output
    local pid=$!
    at_exit "rm -f /tmp/perf-$pid.map"
    wait_until test -s "/tmp/perf-$pid.map"
    record_running "$pid" 400
    expect_share ';main;run_left;port_\[j\];count_down_\[i\]$' 80
    expect_no_stack '_\[[ij]\];.*_\[j\]'
}

test_numba_among_python_frames() {
    need_program python3
    local python
    for python in $(each_version python3); do
        "$python" -c 'import importlib.util as u; exit(not u.find_spec("numba"))' || continue
        record -- "$python" "$TESTS/workloads/nest_numba.py"
        expect_share 'py::drive:.*;__main__\.outer \[from Python\]_\[j\](;__main__\.(outer|inner)_\[j\])*$' \
            90 100 'Dispatcher_call;call_cfunc'
        return
    done
    missing_version 'a CPython with numba'
}
