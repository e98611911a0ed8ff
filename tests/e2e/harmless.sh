# shellcheck shell=bash
# The command behaves as it would without us, and whatever happens to us, the recording opens.

# Starts a recording of `conduct` in a process group of its own, as $!.
start_conduct() {
    build conduct.c
    rm -f ready
    start setsid sh -c 'exec flamewalk record -o out.zst -- ./conduct >said 2>log'
    wait_until test -e ready
}

expect_whole_profile_and_one_signal() {
    expect_equal "$(tr -d '\r' <said | grep -o 'signals.*')" 'signals: 1'
    unfold out.zst
    expect_share ';main;await_signal' 80
    flamewalk report out.zst >printed
    expect_no_text printed 'cut off'
}

test_signals_are_passed_on() {
    for signal in INT TERM HUP; do
        start_conduct
        kill -"$signal" $!
        expect_status 7 wait $!
        expect_whole_profile_and_one_signal
    done
}

test_signal_to_the_group_comes_once() {
    start_conduct
    kill -INT -- -$!
    expect_status 7 wait $!
    expect_whole_profile_and_one_signal
}

test_ctrl_c_on_a_terminal() {
    need_program script
    build conduct.c
    local status=0
    {
        wait_until test -e ready
        printf '\003'
        wait_until grep -qs wrote said
    } | script -qefc 'exec flamewalk record -o out.zst -- ./conduct' said >/dev/null || status=$?
    expect_equal "$status" 7
    expect_whole_profile_and_one_signal
}

test_command_reads_the_terminal() {
    need_program script
    # shellcheck disable=SC2016 # for the inner shell
    echo 'read -r word </dev/tty; echo "got $word" >heard' >listen
    { echo hello && wait_until test -s heard; } |
        script -qec 'flamewalk record -q -- sh listen' /dev/null >/dev/null
    expect_equal "$(cat heard)" 'got hello'
}

test_command_that_ignores_the_signal() {
    start sh -c "exec flamewalk record -o out.zst -- \
        sh -c 'trap \"\" TERM; touch ready; until [ -e go ]; do sleep 0.05; done; exit 5' 2>said"
    wait_until test -e ready
    kill -TERM $!
    at_exit 'cat said; touch go'
    wait_until grep -q 'waiting for sh' said
    zstd -tq out.zst
    touch go
    expect_status 5 wait $!
}

test_command_inherits_nothing_of_ours() {
    cat >show <<'END'
ls /proc/self/fd
grep -E '^Sig(Blk|Ign)' /proc/self/status
cat /proc/self/limits
END
    ulimit -Sn 200
    ulimit -Sl 64
    trap '' USR1
    bash show >alone 7</dev/null
    flamewalk record -q -o out.html -- bash show >watched 7</dev/null
    diff alone watched
    # A closed stream stays closed.
    flamewalk record -q -o out.zst -- sh -c '! test -e /proc/self/fd/0' <&- 2>&-
    flamewalk report out.zst
}

test_pipe_closes_when_the_command_closes_it() {
    flamewalk record -q -o out.zst -- sh -c 'exec >&-; until [ -e closed ]; do sleep 0.02; done' |
        { cat && touch closed; }
    [[ -e closed ]] || fail "the pipe stayed open"
}

test_signal_ends_the_wait_for_a_pipes_reader() {
    mkfifo out.folded
    expect_status 124 timeout -k 20 0.3 flamewalk record -o out.folded -- true
}

test_stopped_command_goes_on() {
    build chain.c
    # shellcheck disable=SC2016 # the inner shell's own pid
    start flamewalk record -q -o out.zst -- sh -c 'echo $$ >pid; kill -STOP $$; ./chain plain 100'
    wait_until test -s pid
    wait_until grep -q '^State:.T' "/proc/$(cat pid)/status"
    kill -CONT "$(cat pid)"
    wait $!
    unfold out.zst
    expect_share ';outer;middle;leaf$' 80
}

# Runs lines in a shell with job control, on a terminal. It says what it sees in `seen`.
run_jobs() {
    need_program script
    script -qec 'bash -m commands' /dev/null >terminal </dev/null
}

test_command_that_stops_itself_stops_the_job() {
    build chain.c
    cat >commands <<'END'
flamewalk record -q -o out.zst -- sh -c 'kill -TSTP $$; ./chain plain 100; exit 5'
echo "stopped $?" >seen
fg
echo "ended $?" >>seen
END
    run_jobs
    expect_equal "$(xargs <seen)" 'stopped 148 ended 5'
    unfold out.zst
    expect_share ';outer;middle;leaf$' 80
}

test_command_that_ignores_ctrl_z_keeps_the_job_running() {
    cat >commands <<'END'
flamewalk record -q -o out.zst -- sh -c 'trap "" TSTP; kill -TSTP 0; sleep 0.2; exit 5'
echo "ended $?" >seen
END
    run_jobs
    expect_equal "$(cat seen)" 'ended 5'
}

test_pages_that_await_userfaultfd_are_left_alone() {
    build unusual.c
    ./unusual lazy-stack || skip "userfaultfd is not available"
    expect_status 0 timeout -s KILL 20 flamewalk record --wall -o out.zst -- ./unusual lazy-stack
}

test_daemon_runs_on() {
    record -- sh -c '(until [ -e go ]; do sleep 0.02; done; touch went) >/dev/null 2>&1 &'
    touch go
    expect_text log 'processes that it started run on'
    wait_until test -e went
}

test_setuid_program_keeps_its_privilege() {
    need_root
    cp "$(command -v id)" "$(command -v sleep)" .
    chmod 4755 id sleep
    [[ $(unprivileged ./id -u) == 0 ]] || skip "set-user-ID programs do not work here"
    unprivileged flamewalk record -o out.zst -- sh -c './id -u; ./sleep 0.5' >said 2>log
    expect_equal "$(cat said)" 0
    expect_text log 'set-user-ID'
}

has_a_second() {
    flamewalk export out.zst -o - >stacks 2>/dev/null && (($(count) > 900))
}

test_killed_profiler() {
    build chain.c
    start flamewalk record -o out.zst -o out.html -- sh -c './chain plain 2500; touch finished'
    wait_until has_a_second
    kill -KILL $!
    wait_until test -e finished

    flamewalk report out.zst >printed
    expect_text printed 'cut off'
    flamewalk flame out.zst -o out.svg
    expect_text out.svg leaf
    flamewalk export out.zst -o whole.zst
    unfold whole.zst
    expect_share '^chain;_start;.*;main;plain;outer;middle;leaf$' 90
    expect_equal "$(echo .flamewalk*)" '.flamewalk*'
}

test_file_size_limit() {
    build chain.c
    # In blocks of 1 KiB, and for us alone.
    expect_status 125 bash -c 'ulimit -Sf 4; exec flamewalk record -F 5000 -o out.zst -- \
        sh -c "./chain split 2000 && touch finished"'
    expect_text log 'cannot write out.zst'
    [[ -e finished ]] || fail "the command did not finish"
    flamewalk report out.zst >printed
    expect_text printed 'cut off'
}

test_full_disk() {
    need_root
    unshare --mount true || skip "cannot make a mount namespace"
    build chain.c
    mkdir small
    # shellcheck disable=SC2016 # for the inner shell
    expect_status 125 unshare --mount sh -c '
        mount -t tmpfs -o size=64k none small
        flamewalk record -o small/out.zst -- sh -c "./chain plain 700
            cat /dev/zero >small/filler 2>/dev/null; ./chain split 800 && touch finished"
        status=$?; cp small/out.zst .; exit $status'
    expect_text log 'No space left on device'
    [[ -e finished ]] || fail "the command did not finish"
    flamewalk export out.zst -o - >stacks
    expect_text stacks ';main;plain;outer;middle;leaf'
}

test_root_reads_as_the_user_that_a_daemon_has_become() {
    need_root
    build chain.c -g -shared -fPIC
    objcopy --only-keep-debug chain plugin.debug
    objcopy --strip-all --add-gnu-debuglink=plugin.debug chain plugin.so
    build chain.c
    record -- ./chain drop-root
    expect_share ';drop_root;main;plain;outer;middle;leaf$' 85
    chmod 600 plugin.debug
    record -- ./chain drop-root
    expect_share ';drop_root;main;(\[plugin.so\+0x[0-9a-f]+\];?)+$' 85
}

test_environment_is_unchanged() {
    env -u _ env >expected
    record -- env -u _ env >output
    diff expected output
}
