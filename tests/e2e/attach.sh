# shellcheck shell=bash
# Attaching to processes that are running already.

test_two_processes_are_left_running() { # timed
    build chain.c
    cp chain other
    start ./chain plain 60000
    local first=$!
    start ./other threads 60000
    local second=$!
    let_run "$second" 50
    # They run only while they are sampled, so their CPU time is what the profile must hold.
    kill -STOP "$first" "$second"
    start_recording -p "$first,$second"
    local first_began second_began
    first_began=$(cpu_time "$first") second_began=$(cpu_time "$second")
    kill -CONT "$first" "$second"
    let_run "$first" 400
    wait_until has_used "$second" $((second_began + 400))
    kill -STOP "$first" "$second"
    finish_recording
    expect_time '^chain;_start;.*;main;plain;outer;middle;leaf$' $(($(cpu_time "$first") - first_began))
    expect_time '^other;[^;]*(clone|libc)[^;]*;[^;]+;worker;outer;middle;leaf$' \
        $(($(cpu_time "$second") - second_began))
    flamewalk export --thread first out.zst -o - >stacks
    expect_text stacks ';worker;'
    kill -CONT "$first" "$second"
    let_run "$first" 20
    let_run "$second" 20
}

test_ends_with_its_target() {
    build chain.c
    mkfifo gate
    start sh -c 'read -r word <gate; exec ./chain plain 300'
    start_recording -p $!
    echo go >gate
    wait $!
    unfold out.zst
    expect_share '^chain;_start;.*;main;plain;outer;middle;leaf$' 90
}

test_signal_stops_us_alone() {
    build conduct.c
    start sh -c 'exec ./conduct >said'
    local target=$!
    wait_until test -e ready
    start_recording -p "$target"
    let_run "$target" 200
    kill -TERM $!
    wait $!
    unfold out.zst
    expect_share ';main;await_signal$' 90
    sleep 0.3
    expect_empty said
    kill -0 "$target"
}

test_thousand_threads_as_their_owner() { # timed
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
    unprivileged sh script || fail "$(cat log)"
    unfold out.zst
    expect_share '^chain;[^;]*(clone|libc)[^;]*;[^;]+;gated_worker;outer' 90
    # Each thread works for two whole periods, and for part of a third.
    expect_between "$(count ';gated_worker;outer')" 1800 $((2 * $(tail -n 1 said) * 105 / 100))
}

# Each thread starts the next, so a missed birth loses all later samples, and a thread that is
# watched twice doubles them. Sampling begins between the first two readings of the CPU time.
test_threads_born_while_attaching() { # timed
    build chain.c
    start ./chain relay
    local target=$! before after end
    let_run "$target" 20
    before=$(cpu_time "$target")
    start_recording -F 4000 -p "$target"
    after=$(cpu_time "$target")
    let_run "$target" 700
    kill -STOP "$target"
    finish_recording
    end=$(cpu_time "$target")
    expect_share ';relay_runner;outer;middle;leaf$' 80
    # A thread lives for 12 periods, and the last, partial one on each CPU has no sample.
    expect_between "$(count)" $((4 * (end - after) * 85 / 100)) $((4 * (end - before) * 105 / 100))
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
flamewalk record -o out.zst -p $target 2>log &
until grep -qs flamewalk: log; do sleep 0.02; done
ticks() { cut -d ' ' -f 14 /proc/$target/stat; }
end=$(($(ticks) + 20))
until [ "$(ticks)" -ge $end ]; do sleep 0.02; done
kill $target
wait $!
END
    unprivileged sh script || fail "$(cat log)"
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
    start_recording -p $!
    let_run "$(<said)" 300
    finish_recording
    expect_share '^unusual;_start;.*;main;prefork;work(;|$)' 97
}
