# shellcheck shell=bash

test_stack_of_a_process_has_a_root() {
    need_program erl erlc
    need_machine x86_64
    erlc "$TESTS/workloads/nest.erl"
    record -- erl +JPperf true +S 1 -noshell -s nest main >output
    rm -f "/tmp/perf-$(cat output).map" "/tmp/jit-$(cat output).dump"
    expect_share '^beam.smp;(\$?init:[^;]*;)+\$?nest:main/0_\[j\];\$?nest:outer/1_\[j\];\$?nest:inner/2' \
        95 100 'nest:inner/2'
    expect_no_stack 'normal_exit[^;]*;[^;]*_\[j\]'
}
