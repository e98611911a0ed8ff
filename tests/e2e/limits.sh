# shellcheck shell=bash
# Small limits, old kernels, refusals and heavy loads, and an account of what went unsampled.

CHAIN='^chain;_start;.*;main;plain;outer;middle;leaf$'

# with_setting NAME VALUE COMMAND...: shows the command another value for a kernel.NAME sysctl.
with_setting() {
    need_root
    unshare --mount true || skip "cannot make a mount namespace"
    echo "$2" >setting
    # shellcheck disable=SC2016 # for the inner shell
    unshare --mount sh -c 'mount --bind setting "/proc/sys/kernel/$0" && exec "$@"' "$1" "${@:3}"
}

need_paranoid_2() {
    (($(cat /proc/sys/kernel/perf_event_paranoid) == 2)) || skip "perf_event_paranoid is not 2"
}

test_little_locked_memory() { # alone
    (($(cat /proc/sys/kernel/perf_event_mlock_kb) < 1024)) || skip "perf_event_mlock_kb is large"
    build chain.c
    ulimit -l 64
    unprivileged flamewalk record -o out.zst -- ./chain plain 2>log
    expect_text log 'Only [0-9.]+ KiB of each stack'
    expect_no_text log 'kernel lost'
    unfold out.zst
    expect_share "$CHAIN" 92
}

test_few_descriptors() {
    build chain.c
    for i in {1..60}; do cp chain "copy$i"; done
    ulimit -n $((40 + 2 * $(nproc --all)))
    # shellcheck disable=SC2016 # for the inner shell
    record -- sh -c 'for copy in copy*; do ./$copy plain 10; done'
    expect_share '^copy[0-9]+;_start;.*;main;plain;outer;middle;leaf$' 75
    expect_no_text log 'could not be opened'
}

test_one_cpu_of_several() {
    build chain.c
    local first last
    first=$(awk '/Cpus_allowed_list/ { sub(/[-,].*/, "", $2); print $2 }' /proc/self/status)
    last=$(awk '/Cpus_allowed_list/ { sub(/.*[-,]/, "", $2); print $2 }' /proc/self/status)
    taskset -c "$first" flamewalk record -q -o out.zst -- taskset -c "$last" ./chain plain 150
    unfold out.zst
    expect_share "$CHAIN" 90
}

test_offline_cpu() {
    need_root
    local switch=/sys/devices/system/cpu/cpu1
    [[ -d $switch ]] || skip "there is one CPU"
    unshare --mount true || skip "cannot make a mount namespace"
    build chain.c
    mkdir cpu
    echo 0 >cpu/online
    unshare --mount sh -c "mount --bind cpu $switch &&
        flamewalk record -q -o out.zst -- taskset -c 0 ./chain plain 150 &&
        flamewalk doctor >printed"
    unfold out.zst
    expect_share "$CHAIN" 90
    expect_text printed "$(($(getconf _NPROCESSORS_ONLN) - 1)) CPU"
}

test_linux_5_4() {
    build chain.c
    pretending linux-5.4 flamewalk record -q -o out.zst -- ./chain plain 150
    unfold out.zst
    expect_share "$CHAIN" 90
    pretending linux-5.4 flamewalk doctor >printed
    expect_text printed 'Linux 6.0'
}

test_refused_by_seccomp() {
    build refuse.c
    need_paranoid_2
    for cause in 1 38; do # EPERM, ENOSYS
        expect_status 125 ./refuse "$cause" flamewalk record -- touch ran
        expect_text log 'seccomp filter blocks perf_event_open'
        expect_text log 'fix: .*--cap-add PERFMON'
    done
    [[ ! -e ran && ! -e flamewalk.zst ]] || fail "the command ran"
    expect_status 1 ./refuse 1 flamewalk doctor >printed
    expect_text printed 'seccomp'
}

test_refused_by_paranoid_level() {
    need_root
    local user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    expect_status 125 pretending paranoid with_setting perf_event_paranoid 4 "${user[@]}" \
        flamewalk record -- true
    expect_text log 'perf_event_paranoid is 4, and this user needs 2 or lower'
    expect_text log 'fix: sudo sysctl kernel.perf_event_paranoid=2'
    expect_text <(tr -s ' \n' ' ' <log) 'run with CAP_SYS_ADMIN'
}

test_default_rate_follows_the_kernels_limit() { # timed
    build chain.c
    with_setting perf_event_max_sample_rate 500 flamewalk record -o out.zst -- ./chain plain 200 2>log
    expect_text log 'Sampled at 485 Hz, since kernel.perf_event_max_sample_rate'
    unfold out.zst
    expect_between "$(count)" 85 110
}

test_rate_above_the_kernels_limit() {
    need_root
    expect_status 125 with_setting perf_event_max_sample_rate 500 flamewalk record -F 999 -- true
    expect_text log 'fix: use -F 500 or less'
}

test_memory_that_may_not_be_read() {
    start sleep 60
    pretending yama flamewalk record -o out.zst -d 50ms -p $! 2>log
    expect_text log 'ptrace_scope=0'
    pretending yama flamewalk doctor >printed
    expect_text printed 'ptrace_scope=0'
}

test_doctor_as_an_ordinary_user() {
    need_paranoid_2
    unprivileged flamewalk doctor >printed
    expect_text printed '^ *yes +Sample your own programs'
    expect_text printed '^ *no +Kernel frames'
    expect_text printed 'perf_event_paranoid=1'
    expect_text printed 'perf_event_paranoid=0'
}

test_hidden_kernel_addresses() {
    need_root
    need_paranoid_2
    build chain.c
    setpriv --bounding-set -syslog flamewalk record -o out.zst -- ./chain kernel 150 2>log
    expect_text log 'kernel hides its addresses'
    zstd -dcq out.zst >stacks
    expect_share ';main;in_kernel;[^;]*read;([a-z_]*syscall_cancel;)*(\[kernel\]_\[k\];?)+$' 80
}

test_unsampled_kernel_time_is_reported() {
    need_paranoid_2
    build chain.c
    unprivileged flamewalk record -o out.zst -o out.html -- ./chain kernel 200 2>log
    local with_many_cpus='( up to [^;]*; at least)?'
    local remark="(9[0-9]|100)\.[0-9]% of the CPU time .* unsampled:$with_many_cpus [0-9]+ ms in the kernel"
    expect_text <(tr -s ' \n' ' ' <log) "$remark"
    expect_text <(flamewalk report out.zst | tr -s ' \n' ' ') "$remark"
    expect_text out.html 'went unsampled'
}

test_missed_periods_are_not_blamed_on_buffers() {
    build chain.c
    pretending stalls flamewalk record -o out.zst -- ./chain plain 150 2>log
    expect_text log 'no samples lost'
    expect_text <(tr -s ' \n' ' ' <log) 'went unsampled'
}

test_brief_threads_are_reported() {
    build chain.c
    record -F 99 -- ./chain brief-threads 1500
    expect_text <(tr -s ' \n' ' ' <log) 'ms in threads that ended before their next sample'
}

test_spawning_thread_keeps_its_samples() { # timed
    build chain.c
    # On one CPU, every switch is from parent to child or back.
    record -- taskset -c 0 ./chain spawner 600 >truth
    expect_time ';main;spawner;leaf$' "$(<truth)" 15
}

# With the profiler stopped, the rings overflow, and the records of an exec are lost with the rest.
test_lost_records_are_counted_and_made_up_for() { # timed
    build chain.c
    cp chain other
    cat >script <<'END'
kill -STOP $PPID
./chain children 1500
(sleep 0.2; kill -CONT $PPID) &
exec ./other plain 1000
END
    ulimit -l 64
    unprivileged flamewalk record -o out.zst -- sh script 2>log
    expect_text log 'kernel lost [0-9,]+ samples'
    unfold out.zst
    expect_share '^other;_start;.*;main;plain;outer;middle;leaf$' 80
}

# Perf maps are left out of the count: other programs on the machine may be writing some.
test_many_short_processes_leak_nothing() {
    build chain.c
    # shellcheck disable=SC2016 # for the inner shell
    record -F 4000 -- sh -c 'held() { sleep 0.7; ls -l /proc/$PPID/fd | grep -vc /tmp/perf-; }
        ./chain children 20; held >/dev/null; held >before; ./chain children 1000; held >after'
    expect_share '^chain;_start;.*;main;plain;outer' 90 100 ';plain;outer'
    # Each CPU may have gained a holder, which has one.
    expect_between "$(cat after)" 1 $(($(cat before) + 2 + $(nproc)))
}

test_two_thousand_threads() { # timed
    build chain.c
    record -F 2000 -- ./chain crowd 2000 >said
    # Each thread works for two whole periods, and for part of a third.
    expect_between "$(count ';gated_worker;outer')" 3600 $((2 * $(tail -n 1 said) * 105 / 100))
    expect_share '^chain;[^;]*(clone|libc)[^;]*;[^;]+;gated_worker' 75
    expect_no_text log 'kernel lost|dropped'
}

test_low_rate_copies_whole_stacks() {
    record -F 99 -- true
    expect_no_text log 'of each stack'
}

test_too_few_descriptors_are_refused() {
    build chain.c
    mkfifo gate
    start sh -c 'exec ./chain crowd 40 <>gate >said'
    wait_until test -s said
    # Enough for the events, but not for binaries too.
    ulimit -n $((42 * $(getconf _NPROCESSORS_ONLN) + 18))
    expect_status 125 flamewalk record -d 100ms -p $!
    expect_text log 'fix: raise the hard limit'
}

test_proc_of_another_namespace() {
    need_root
    unshare --pid --fork true || skip "cannot make a pid namespace"
    # LeakSanitizer needs its own /proc too.
    ASAN_OPTIONS=detect_leaks=0 expect_status 125 unshare --pid --fork flamewalk record -- true
    expect_text log 'belongs to another pid namespace'
}

test_cut_recording_reports_unsampled_time() {
    need_paranoid_2
    build chain.c
    # shellcheck disable=SC2016 # for the inner shell
    unprivileged flamewalk record -o out.zst -- sh -c './chain kernel 1500; kill -KILL $PPID' || true
    expect_text <(flamewalk report out.zst | tr -s ' \n' ' ') 'cut off.* unsampled: .* in the kernel'
}
