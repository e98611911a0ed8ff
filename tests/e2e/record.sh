# shellcheck shell=bash
# Launching a command: what is sampled, what is written, and what is refused.

CHAIN='^chain;_start;.*;main;plain;outer;middle;leaf$'

test_default_files_and_summary() { # timed
    build chain.c
    flamewalk record -- ./chain plain 2>log
    unfold flamewalk.zst
    expect_share "$CHAIN" 92
    expect_time '' 300
    expect_text flamewalk.html '<canvas'
    expect_equal "$(stat -c %a flamewalk.zst)" 600
    expect_text log '[0-9] +leaf'
    expect_text log 'complete'
    expect_text log 'wrote .*flamewalk.html.*flamewalk.zst'
    expect_equal "$(echo .flamewalk*)" '.flamewalk*'
}

test_each_unwind_mode() {
    build chain.c -O0 -fno-omit-frame-pointer
    record --unwind fp -- ./chain plain 150
    expect_share '^chain;[^[][^;]*;(.*;)?main;plain;outer;middle;leaf$|^chain;\[libc[^;]*;main;.*leaf$' 90
    build chain.c -fomit-frame-pointer
    record --unwind dwarf -- ./chain plain 150
    expect_share "$CHAIN" 90
    # Without frame pointers the chain breaks, and must say so.
    record --unwind fp -- ./chain plain 150
    expect_share '^chain;\[truncated\];' 90
}

test_shares_and_rate() { # timed
    build chain.c
    record -F 1999 -- ./chain split 400
    expect_share ';large_share;middle' 70 80
    expect_share ';small_share;middle' 20 30
    expect_near "$(count)" 800 10
}

test_threads_keep_their_names() { # timed
    build chain.c
    record -- ./chain threads 150
    expect_share '^chain;[^;]*(clone|libc)[^;]*;[^;]+;worker;outer;middle;leaf$' 90
    flamewalk export --thread second out.zst -o - >stacks
    expect_time '' 150
}

test_process_outlives_its_first_thread() {
    build chain.c
    record -- ./chain orphan 150
    expect_share '^chain;[^;]*(clone|libc)[^;]*;[^;]+;worker;outer;middle;leaf$' 85
}

test_exec_from_a_second_thread() {
    build chain.c
    record -- ./chain exec-from-thread
    expect_share "$CHAIN" 90
    expect_no_text log 'set-user-ID'
}

test_forks_and_execs() { # timed
    build chain.c
    cp chain other
    record -- sh -c './chain plain 100; ./other plain 100 & exec ./chain plain 200'
    expect_share "$CHAIN" 65 85
    expect_share '^other;_start;.*;main;plain;outer;middle;leaf$' 15 35
}

test_ordinary_user() {
    build chain.c
    unprivileged flamewalk record -o out.zst -- ./chain plain 2>log
    unfold out.zst
    expect_share "$CHAIN" 92
}

test_kernel_frames() {
    need_root
    build chain.c
    record -- ./chain kernel 150
    zstd -dcq out.zst >stacks
    # From glibc 2.41 on, `read` jumps to a function that only debug files name.
    expect_share ';main;in_kernel;([^;]*read|[^;]*syscall_cancel|\[libc[^;]*);.*;[a-z_]*read[a-z_]*_\[k\]' 80
}

test_untouched_stack_pages() { # timed
    build chain.c -fno-stack-clash-protection
    record --unwind dwarf -- ./chain gap 600
    expect_share '^chain;_start;.*;main;gap;outer;middle;leaf$' 70
    expect_share '(\[truncated\]|;main);gap;outer;middle;leaf$' 92
}

# By then, ordinary samples are left to gather for longer than the gap lasts.
test_untouched_stack_pages_late_in_a_run() { # timed
    build chain.c -fno-stack-clash-protection
    record --unwind dwarf -- ./chain late-gap 250
    expect_share ';main;late_gap;gap;outer' 60 100 ';gap;outer'
}

test_small_stack_size_costs_no_depth() { # timed
    build chain.c -fno-stack-clash-protection
    record --unwind dwarf --stack-size 1K -- ./chain gap 300
    expect_share '^chain;_start;.*;main;gap;outer;middle;leaf$' 80
    expect_share '(\[truncated\]|;main);gap;outer;middle;leaf$' 92
}

test_page_faults_are_weighted() {
    build chain.c
    record -e page-faults -- ./chain faults 200000
    expect_near "$(count ';main;faults;touch_pages')" 200000 10
    expect_text log 'page-faults'
}

test_missing_hardware_counter() {
    flamewalk record -q -e cycles -o out.zst -- true 2>log && skip "this machine has counters"
    expect_text log 'no such hardware counter'
    expect_text log 'fix: leave out -e'
}

test_duration_ends_sampling_but_not_the_command() { # timed
    build chain.c
    cp chain late
    expect_status 3 flamewalk record -d 1500ms -o out.zst -- \
        sh -c 'sleep 1.8 & ./chain plain 200; wait; ./late plain 300; cp out.zst early.zst; exit 3'
    unfold early.zst
    expect_time '^chain;' 200
    expect_no_stack '^late;'
}

test_exit_statuses() {
    expect_status 42 flamewalk record -q -- sh -c 'exit 42'
    expect_empty log
    # shellcheck disable=SC2016 # the inner shell's own pid
    expect_status 139 flamewalk record -q -- sh -c 'ulimit -c 0; kill -SEGV $$'
    expect_status 127 flamewalk record -- no-such-command
    expect_text log 'no such command on the PATH'
    touch inert
    expect_status 126 flamewalk record -- ./inert
    expect_text log 'execute permission'
    expect_status 125 flamewalk record
    expect_status 125 flamewalk record -F 0 -- true
    expect_status 125 flamewalk record -e nonsense -- true
    expect_text log 'page-faults'
}

test_unwritable_output_is_found_first() {
    mkdir directory.zst
    for path in missing/out.html directory.zst out.unknown; do
        expect_status 125 flamewalk record -o good.zst -o "$path" -- touch ran
        expect_text log "$path"
        expect_text log 'fix: '
    done
    expect_equal "$(ls -A)" $'directory.zst\nlog'
}

test_earlier_recording_is_kept() {
    echo earlier >out.zst
    expect_status 127 flamewalk record -o out.zst -- no-such-command
    expect_equal "$(cat out.zst*)" earlier
    record -- true
    expect_equal "$(cat out.zst.old)" earlier

    mkfifo pipe.zst
    start sh -c 'cat pipe.zst >piped.zst'
    flamewalk record -q -o pipe.zst -- true
    wait $!
    [[ -p pipe.zst && ! -e pipe.zst.old ]] || fail "the pipe was moved"
    flamewalk report piped.zst
}

test_one_file_by_two_names() {
    echo earlier >out.zst
    record -o ./out.zst -- true
    expect_equal "$(cat out.zst.old)" earlier
}

test_recording_deleted_by_the_command() {
    build chain.c
    record -- sh -c './chain plain 150; until rm out.zst; do :; done 2>/dev/null'
    expect_share "$CHAIN" 85
}

test_another_users_file_in_a_sticky_directory() {
    need_root
    chmod +t .
    install -m 666 /dev/null out.zst
    expect_status 125 unprivileged flamewalk record -o out.zst -- touch ran
    [[ ! -e ran ]] || fail "the command ran"
}

test_touched_binary_keeps_its_names() {
    build chain.c -Wl,--build-id
    record -- sh -c './chain plain 300 & sleep 0.05; touch chain; wait'
    expect_share "$CHAIN" 90
}

test_no_samples() {
    flamewalk record -F 1 -o out.zst -o out.html -o out.svg -o out.folded -- true 2>log
    expect_text log '[Nn]o samples'
    expect_text log 'raise -F'
    expect_empty <(zstd -dcq out.zst)
    expect_empty out.folded
    expect_text out.svg '</svg>'
    expect_text out.html '</html>'
    flamewalk report out.zst
}

test_outputs_agree() {
    build chain.c
    flamewalk record -q -o out.zst -o copy.zst -o out.folded.zst -o - -- ./chain split 100 >out.folded
    expect_text out.folded large_share
    for file in out.zst copy.zst out.folded.zst; do
        zstd -dcq "$file" | cmp - out.folded
        flamewalk export "$file" -o - | cmp - out.folded
    done
}

test_feeds_flamegraph_pl() {
    local script=/usr/share/perl5/Devel/NYTProf/flamegraph.pl
    [[ -e $script ]] || missing "flamegraph.pl (libdevel-nytprof-perl) is not installed"
    build chain.c
    cp chain $'# a;b\xff 12'
    record -- $'./# a;b\xff 12' split 100
    zstd -dcq out.zst | perl "$script" >out.svg 2>log
    expect_empty log
    expect_text out.svg "all \($(count) samples"
    expect_text out.svg '_ a:b\\xff_12 '
}

test_recording_holds_no_environment_or_stack() {
    build chain.c
    SECRET=hunter2hunter2 record -- ./chain plain 50
    # Each block's zstd frame starts 36 bytes in.
    local offset
    LC_ALL=C grep -obUa flamewlk out.zst | cut -d : -f 1 | while read -r offset; do
        tail -c +$((offset + 29)) out.zst | zstd -dcq 2>/dev/null || true
    done >records
    expect_text records 'chain plain 50'
    expect_no_text records hunter2
}
