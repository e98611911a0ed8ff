# shellcheck shell=bash
# Sampling the whole machine. That would watch other people's programs, so these run only on a
# machine that exists for the tests, such as the guest of `make check-aarch64`.

need_own_machine() {
    [[ ${OWN_MACHINE-} ]] || skip "samples the whole machine; set OWN_MACHINE=1 to allow that"
    need_root
}

readonly PLAIN='_start;.*;main;plain;outer;middle;leaf$'

test_processes_coming_and_going() { # alone
    need_own_machine
    build chain.c
    cp chain before && cp chain after && cp chain brief
    start ./before plain 60000
    local before=$!
    start_recording -a
    ./after plain 500
    kill $before
    ./brief children 60
    finish_recording
    expect_share "^before;$PLAIN" 97 100 '^before;.*leaf$'
    expect_share "^after;$PLAIN" 97 100 '^after;.*leaf$'
    expect_share "^brief;$PLAIN" 97 100 '^brief;.*leaf$'
    expect_between "$(count '^after;')" 400 700
    expect_share '^\[unknown\]' 0 1
}

test_kernel_threads() { # alone
    need_own_machine
    start_recording -a -F 4000
    # A kernel thread takes each network namespace down.
    for _ in {1..20}; do
        unshare --net true
    done
    finish_recording
    zstd -dcq out.zst >stacks
    expect_share '^kworker[^;]*;(ret_from_fork[^;]*;)+kthread_\[k\];worker_thread_\[k\]' 90 100 \
        '^kworker'
    expect_no_stack '^k(worker|softirqd|threadd)[^;]*;\[truncated\]'
}

test_idle_time_is_left_out() { # alone
    need_own_machine
    build chain.c
    start_recording -a -F 200
    ./chain plain 100 # an idle machine may give no sample at all
    sleep 3
    finish_recording
    zstd -dcq out.zst >stacks
    expect_no_stack '^swapper|do_idle'
    expect_between "$(count)" 0 $((3 * 200 * $(nproc) / 2))
}

test_idle_time_of_the_root_cgroup_is_not_missed() { # alone
    need_own_machine
    record --cgroup /sys/fs/cgroup -d 300ms
    expect_no_text log unsampled
}

test_doctor_knows_this_kernel() { # alone
    need_own_machine
    flamewalk doctor >printed
    expect_text printed '^ *yes +Sample cgroups and the whole machine'
    expect_text printed '^ *yes +Kernel names'
    [[ $(uname -r) == [6-9].* ]] || return 0
    expect_text printed '^ *yes +Every lost sample is counted'
}
