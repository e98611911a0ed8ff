# shellcheck shell=bash
# Attaching to processes that are running already.

has_run() {
    (($(cut -d ' ' -f 14 "/proc/$1/stat") > 0))
}

test_two_processes_are_left_running() {
    build chain.c
    cp chain other
    start ./chain plain 60000
    local first=$!
    start ./other threads 60000
    local second=$!
    wait_until has_run "$second"
    record -p "$first,$second" -d 500ms
    expect_share '^chain;_start;.*;main;plain;outer;middle;leaf$' 10 60
    expect_share '^other;[^;]*(clone|libc)[^;]*;[^;]+;worker;outer;middle;leaf$' 40 90
    flamewalk export --thread first out.zst -o - >stacks
    expect_text stacks ';worker;'
    kill -0 "$first" "$second"
}

test_ends_with_its_target() {
    build chain.c
    start ./chain plain 400
    record -p $!
    expect_share '^chain;_start;.*;main;plain;outer;middle;leaf$' 90
}

test_signal_stops_us_alone() {
    build conduct.c
    start sh -c 'exec ./conduct >said'
    local target=$!
    wait_until test -e ready
    start sh -c "exec flamewalk record -o out.zst -p $target 2>log"
    wait_until grep -qs recording log
    sleep 0.3
    kill -TERM $!
    wait $!
    unfold out.zst
    expect_share ';main;await_signal$' 90
    sleep 0.3
    expect_equal "$(cat said)" ''
    kill -0 "$target"
}

test_thousand_threads_as_their_owner() {
    build chain.c
    mkfifo -m 666 gate
    cat >script <<'END'
./chain crowd 1000 <gate >said &
target=$!
exec 3>gate
until [ -s said ]; do sleep 0.02; done
(ulimit -Sn 256 && exec flamewalk record -F 2000 -o out.zst -p $target 2>log 3>&-) &
until grep -qs flamewalk: log; do sleep 0.02; done
exec 3>&-
wait $!
END
    (($(ulimit -Hn) > 1100 * $(nproc --all))) || skip "the hard limit on descriptors is too low"
    unprivileged sh script
    unfold out.zst
    expect_share '^chain;[^;]*(clone|libc)[^;]*;[^;]+;gated_worker;outer' 90
    expect_between "$(count)" 1200 2800
}

# One thread runs at a time, so a second of it is 1000 samples: none if a birth was missed, and 2000
# if a thread is watched twice.
test_threads_born_while_attaching() {
    build chain.c
    start ./chain relay
    wait_until has_run $!
    record -F 4000 -p $! -d 900ms
    expect_share ';relay_runner;outer;middle;leaf$' 80
    expect_between "$(count)" 150 4050
}

# The program is built as a library, so that only memory has its names and unwind tables.
test_library_deleted_before_attaching() {
    build chain.c -shared -fPIC -Dstatic= -fgnu89-inline
    mv chain libchain.so
    gcc -L. -lchain -o program
    cat >script <<'END'
LD_LIBRARY_PATH=. ./program plain 60000 &
target=$!
until grep -qs "$PWD/libchain" /proc/$target/maps; do sleep 0.02; done
rm -f libchain.so program
flamewalk record -o out.zst -d 300ms -p $target 2>log
kill $target
END
    unprivileged sh script
    unfold out.zst
    expect_share '^program;_start;.*;main;plain;outer;middle;leaf$' 90
}

test_bad_pids() {
    true &
    wait
    expect_status 125 flamewalk record -p $!
    expect_text log "no running process with pid $!"
    expect_status 125 flamewalk record -p 12,x
    [[ ! -e flamewalk.zst ]] || fail "a recording was made"
}

test_another_users_process() {
    need_root
    start sleep 60
    expect_status 125 unprivileged flamewalk record -p $!
    expect_text log "another user's"
}

test_existing_descendants() {
    build unusual.c
    start ./unusual prefork >said
    wait_until test -s said
    record -p $! -d 400ms
    expect_share '^unusual;_start;.*;main;prefork;work(;|$)' 97
}
