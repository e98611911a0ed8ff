# shellcheck shell=bash
# Names of generated code, from perf maps and jitdump files. workloads/publisher.c explains the
# words after ./publisher.

publish() {
    build publisher.c
    record -- ./publisher "$@"
}

# expect_name NAME LEAST [MOST]: its percentage of the samples in generated code.
expect_name() {
    expect_share ";$1_\[j\]$" "$2" "${3:-100}" '_\[j\]$'
}

# Runs shell commands, with $map set, and then the publisher under the same pid.
publish_after() {
    local commands=$1
    shift
    build publisher.c
    record -- sh -c "map=/tmp/perf-\$\$.map; echo \$map >map; $commands; sleep 0.05
        exec ./publisher \"\$@\"" sh "$@"
    rm -f "$(cat map)"
}

test_xbyak_reuses_an_address() { # timed
    need_machine x86_64
    [[ -e /usr/include/xbyak/xbyak.h ]] || missing "Xbyak is not installed"
    need_feature ZYDIS
    build xbyak_reuse.cpp -O0
    record -- ./xbyak_reuse
    expect_share ';main;drive;long_kernel_\[j\]$' 68 82 '_\[j\]$'
    expect_share ';main;drive;short_kernel_\[j\]$' 18 32 '_\[j\]$'
}

# On a busy machine some lines can't be timed, and the samples around them get no name.
test_address_reused_every_few_milliseconds() { # timed
    publish churn 3.7
    local right=';run_even;even_|;run_odd;odd_'
    expect_share "$right" 95 100 ';(even|odd)_\[j\]$'
    expect_share "$right" 60 100 '_\[j\]$'
}

test_reuse_that_went_unwatched_gets_no_name() { # timed
    build publisher.c
    record --unwind fp -- ./publisher emit list first run 100 \
        freeze emit list missed run 100 emit list last thaw run 100
    expect_name first 15 36
    expect_name '\[jit\]' 30 60
    expect_name last 20 36
}

test_map_written_at_exit() {
    publish write '' emit run 100 list late
    expect_name late 100
}

test_map_written_at_exit_names_only_the_last_code() { # timed
    publish write '' emit run 200 emit run 100 write $'10000000 40 early\n10000000 40 late\n'
    expect_name late 28 60
}

test_map_started_afresh() { # timed
    publish emit list one run 100 emit rewrite list two run 100
    expect_name one 40 60
    expect_name two 40 60
}

test_half_written_line_waits() {
    publish emit write $'junk\n0x10000000 0x40 wh' run 100 write $'ole\r\n'
    expect_name whole 100
    expect_text log 'rejected: 1\.'
}

test_fork_inherits_and_exec_clears() { # timed
    publish emit list parent fork run 100 emit list child run 100 exec emit run 100 write ''
    expect_name parent 26 40
    expect_name child 26 40
    expect_name '\[jit\]' 26 40
}

test_protecting_keeps_names_and_mapping_ends_them() { # timed
    publish emit list kept protect run 100 remap emit run 100
    expect_name kept 40 60
    expect_name replacement 40 60
}

test_tiny_function_does_not_take_an_unmapped_name() { # timed
    [[ $(uname -m) == x86_64 ]] || skip "the workload generates x86-64 code"
    publish emit-tiny 2 list gone run 150 unmap emit-tiny 0 run 150
    expect_name gone 30 60
}

test_name_published_before_new_memory_is_executable() { # timed
    publish emit list old run 100 remap-data emit list new pause protect run 100
    expect_name old 40 60
    expect_name new 40 60
}

test_jitdump_wins_and_the_map_fills_in() { # timed
    publish emit dump dumped list listed run 100 cut emit list after_cut run 100
    expect_name dumped 40 60
    expect_name after_cut 40 60
}

test_deleted_jitdump_that_counts_cycles() { # timed
    need_machine x86_64
    publish cycles hide-dump emit dump one run 150 emit dump two run 50
    expect_name one 68 82
    expect_name two 18 32
}

# shellcheck disable=SC2016 # the inner shell expands these
test_lines_of_an_earlier_program_are_not_used() {
    publish_after 'echo 10000000 1000 stale >$map' emit run 100 write $'20000000 10 other\n'
    expect_name '\[jit\]' 100
    publish_after 'printf "10000000 1000 half" >$map' emit list appended run 100
    expect_name appended 100
    publish_after 'echo 0 1 a >$map' rewrite emit list longer_than_what_was_there run 100
    expect_name longer_than_what_was_there 100
}

# shellcheck disable=SC2016
test_links_and_pipes_are_refused() {
    publish_after 'ln -s "$PWD/names" $map' emit list linked run 100
    expect_name '\[jit\]' 100
    expect_text log 'was not used: it is a symbolic link'
    publish_after 'mkfifo $map' emit run 50
    expect_text log 'was not used: it is not a regular file'
}

# shellcheck disable=SC2016
test_map_of_another_user_is_refused() {
    need_root
    publish_after 'touch $map; chown 65534 $map' rewrite emit list foreign run 100
    expect_name '\[jit\]' 100
    expect_text log "was not used: neither the process's user nor root owns it"
}

test_root_reads_only_what_the_user_can() {
    need_root
    build publisher.c
    start setpriv --reuid 65534 --regid 65534 --clear-groups ./publisher emit ready go run 9000
    local pid=$!
    wait_until test -e go
    (umask 077 && echo 10000000 40 secret >"/tmp/perf-$pid.map")
    record_running "$pid" 100 -F 5000
    rm "/tmp/perf-$pid.map"
    expect_name '\[jit\]' 100
    expect_text log "was not used: the process's user may not read it"
}

test_attach_reads_existing_files() {
    build publisher.c
    start ./publisher emit list listed ready first run 9000
    local first=$!
    start ./publisher emit dump dumped hide-dump ready second run 9000
    local second=$!
    wait_until test -e first -a -e second
    start_recording -p "$first,$second" -F 5000
    let_run "$first" 100
    let_run "$second" 100
    finish_recording
    rm "/tmp/perf-$first.map"
    expect_name '(listed|dumped)' 100
    # Each has run for at least 90 ms.
    expect_between "$(count ';listed_\[j\]$')" 400 "$(count)"
    expect_between "$(count ';dumped_\[j\]$')" 400 "$(count)"
}

test_container_with_its_own_tmp() {
    need_root
    unshare --pid --mount --fork true 2>/dev/null || skip "namespaces are not allowed"
    build publisher.c
    local enter=(unshare --pid --mount --fork sh -c)
    record -- "${enter[@]}" 'mount -t tmpfs none /tmp && exec ./publisher emit list inside run 300'
    expect_name inside 100
    record -- "${enter[@]}" 'mount -t tmpfs none /tmp && echo 10000000 40 stale >/tmp/perf-1.map &&
        sleep 0.05 && exec ./publisher write "0 1 a
        " emit run 200'
    expect_name '\[jit\]' 100
}

# shellcheck disable=SC2016
test_maps_of_other_processes_take_few_descriptors() {
    need_root
    unshare --mount true 2>/dev/null || skip "namespaces are not allowed"
    build publisher.c
    # No process can have these pids.
    cat >inside <<'END'
held() { sleep 0.2; find /proc/$PPID/fd -lname '/tmp/perf-*' | wc -l; }
cat /tmp/perf-*.map
held >read
touch /tmp/perf-{6000001..6000300}.map
held >created
exec ./publisher emit list named run 100
END
    unshare --mount bash -c 'mount -t tmpfs none /tmp && touch /tmp/perf-{5000001..5000300}.map &&
        exec flamewalk record -q -o out.zst -- bash inside'
    unfold out.zst
    expect_equal "$(cat read)" 0
    expect_between "$(cat created)" 1 128
    expect_name named 100
}

test_unnamed_code_gets_advice() {
    publish emit run 50
    expect_text log 'has no function names: a JIT can list its functions in /tmp/perf-PID.map'
}
