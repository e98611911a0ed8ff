# shellcheck shell=bash
# Julia's compiled code is named with no switch, and only once with one.

test_with_and_without_its_switches() {
    local julia switch tried=0
    for julia in $(each_version julia); do
        command -v "$julia" >/dev/null || continue
        for switch in '' 1; do
            JITDUMPDIR=$PWD record -- env ${switch:+ENABLE_GDBLISTENER=1 ENABLE_JITPROFILING=1} \
                "$julia" --startup-file=no "$TESTS/workloads/nest.jl"
            expect_share '^julia;_start;.*;outer_\[j\];inner_\[j\](;[^;]*_\[i\])*$' 80 100 'inner'
            expect_share ';inner_\[j\];step_\[i\];[*+]_\[i\]$' 10 100 'inner'
            expect_no_stack 'inner.*inner'
        done
        tried=$((tried + 1))
    done
    ((tried)) || skip "needs Julia, which is too large for CI to install"
}
