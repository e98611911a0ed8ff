# shellcheck shell=bash
# Python's own functions, read from outside with nothing switched on.

NATIVE='([^p]|p[^y]|py[^:])[^;]*;' # any frame but a Python function's

# in_python NAME...: a pattern for those functions, each called by the one before.
in_python() {
    printf 'py::%s:[^;]*;' "$@" | sed "s/;\$//; s/;py/;($NATIVE)*py/g"
}

# Leaves the system's version in `python`.
prepare() {
    need_program python3
    cp "$TESTS/workloads/script.py" .
    python=$(each_version python3 | sed -n 1p)
}

expect_turns() {
    expect_share "$(in_python main '(forked|repeat)').*$(in_python turns left 'Left\.step' work)" 60 85 \
        'py::(left|right|work):'
    expect_no_stack 'py::left:.*py::Right|py::right:.*py::Left'
    expect_share "$(in_python turns '(left|right)')" 100 100 'py::work:'
}

test_each_version_as_an_ordinary_user() { # timed
    prepare
    chmod 777 .
    for python in $(each_version python3); do
        unprivileged flamewalk record -o out.zst -- "$python" script.py turns,native 250 >output 2>log
        unfold out.zst
        expect_share "$(in_python turns left 'Left\.step' work)" 60 85 'py::(left|right):'
        expect_no_stack 'py::left:.*py::Right|py::right:.*py::Left'
        expect_share "py::native:[^;]*;($NATIVE)+py::key:" 100 100 'py::key:'
        expect_share 'py::squeeze:.*deflate' 85 100 'deflate'
        expect_no_stack 'EvalFrameDefault(;[^;]*_\[i\])+;py::'
        expect_no_text log 'no function of its script'
        [[ ! -e /tmp/perf-$(cat output).map ]] || fail "a perf map was written"
    done
}

test_lines() {
    prepare
    local line
    line=$(grep -n 'the hot line' script.py | cut -d : -f 1)
    for python in $(each_version python3); do
        record -- "$python" script.py größe 150 >output
        expect_share 'py::größe:[^;]*script\.py_\[j\];.*py::work:' 95 100 'py::work:'
        flamewalk report --by line out.zst >table
        expect_text table "script\.py:$line"
    done
}

test_generators_coroutines_and_threads() {
    prepare
    for python in $(each_version python3); do
        record -- "$python" script.py suspended,threads 250 >output
        expect_share "$(in_python suspended produce work)|$(in_python task wait_and_work work)" 100 100 \
            'py::suspended:.*py::work:'
        expect_text stacks "$(in_python suspended produce work)"
        expect_text stacks "$(in_python task wait_and_work work)"
        expect_share "$(in_python 'Thread\.run' squeeze_often squeeze)" 100 100 'py::squeeze:'
        expect_no_stack 'py::main:.*deflate'
    done
}

test_freed_code_does_not_lend_its_name() {
    prepare
    for python in $(each_version python3); do
        record -- "$python" script.py reuse 200 >output
        expect_share "$(in_python run_even even work)" 30 70 'py::work:'
        expect_share "$(in_python run_even even work)|$(in_python run_odd odd work)" 100 100 'py::work:'
    done
}

test_deep_recursion() {
    prepare
    record -- "$python" script.py deep 200 >output
    expect_equal "$(grep 'py::work:' stacks | awk '{ print gsub(/py::descend:/, "") }' | sort -u)" 800
}

test_attach() {
    prepare
    start "$python" script.py turns 30000 >output
    local pid=$!
    wait_until test -s output
    record_running "$pid" 400
    expect_turns
}

test_forked_worker() {
    prepare
    record -- "$python" script.py forked 400 >output
    expect_turns
}

test_in_a_container_through_its_cgroup() {
    prepare
    make_cgroup
    unshare --pid --mount --fork true 2>/dev/null || skip "namespaces are not allowed"
    start_recording --cgroup "$CGROUP"
    sh -c "$JOIN" "$CGROUP" unshare --pid --fork --mount-proc "$python" script.py turns 400 >output
    finish_recording
    expect_turns
}

test_embedded() {
    prepare
    build python_host.c
    local library
    library=$("$python" -c 'import sysconfig; print(sysconfig.get_config_var("INSTSONAME"))')
    ./python_host "$library" -c '' || missing "$library is not installed"
    record -- ./python_host "$library" script.py turns 400 >output
    expect_turns
    expect_share '^python_host;_start;.*;main;' 100 100 'py::work:'
}

test_trampolines_do_not_double_functions() {
    prepare
    local tried=0
    for python in $(each_version python3); do
        "$python" -X perf -c 'import os, sys; sys.is_stack_trampoline_active() or sys.exit(1)
os.remove(f"/tmp/perf-{os.getpid()}.map")' 2>/dev/null || continue
        record -- "$python" -X perf script.py turns 400 >output
        rm "/tmp/perf-$(cat output).map"
        expect_turns
        expect_no_stack 'py::work:.*py::work:'
        tried=$((tried + 1))
    done
    ((tried)) || missing_version 'CPython 3.12 or later'
}

test_threads_that_were_stuck_before_an_ordinary_user_attached() {
    prepare
    chmod 777 .
    start unprivileged "$python" script.py stuck 1 >output
    wait_until grep -q stuck output
    local pid
    pid=$(sed -n 1p output)
    at_exit "kill -KILL $pid"
    unprivileged flamewalk record -o out.zst --wall -d 0.4 -p "$pid" 2>log
    unfold out.zst
    expect_share "^python3;_start;.*$(in_python stuck stuck_on_pipe).*read.*\[sleeping\]" 45 55
    expect_text log '% .* py::stuck_on_lock:'
    expect_share "$(in_python 'Thread\.run' stuck_on_lock).*\[sleeping\]" 45 55
}

# No holder can preempt it, so its samples keep what the kernel gave.
test_real_time_target_gets_no_later_frames() { # timed
    prepare
    chrt -f 10 true || skip "may not use real-time scheduling"
    record -- chrt -f 10 "$python" script.py turns 600 >output
    expect_no_stack 'py::left:.*py::Right|py::right:.*py::Left'
    expect_share 'py::' 0 5
    expect_text log '[0-9]{3} had a thread that may have run on first'
}

test_memory_that_may_not_be_read() {
    prepare
    chmod 777 .
    unprivileged flamewalk record -o out.zst -- "$python" -c 'import ctypes, script, sys
ctypes.CDLL(None).prctl(4, 0)  # PR_SET_DUMPABLE
script.main()' turns 300 >output 2>log
    unfold out.zst
    expect_share '_PyEval_EvalFrameDefault' 80
    expect_no_stack 'py::left:.*py::Right|py::right:.*py::Left'
}
