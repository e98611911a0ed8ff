# shellcheck shell=bash
# Time spent waiting.

test_sleeping_under_its_own_function() { # timed
    need_root
    build waiting.c
    record --wall -- ./waiting native >truth
    local asleep
    asleep=$(cat truth)
    expect_share ';main;alternate;call_directly;rest;.*\[(sleeping|runnable)\]$' \
        $((asleep - 3)) $((asleep + 3))
    expect_share ';main;alternate;work' $((97 - asleep)) $((103 - asleep))
    expect_share ';rest;.*\[sleeping\]$' 90 100 ';rest;'
}

test_sleeping_under_generated_code() { # timed
    need_root
    need_feature ZYDIS
    build waiting.c
    record --wall -- ./waiting generated >truth
    local asleep
    asleep=$(cat truth)
    expect_share ';_start;.*;main;alternate;generated_\[j\];rest;.*\[(sleeping|runnable)\]$' \
        $((asleep - 3)) $((asleep + 3))
}

# Only the stack pointer of a blocked thread is known, so a frame pointer has to be worked out.
test_as_an_ordinary_user() { # timed
    local flags asleep
    for flags in -fomit-frame-pointer -fno-omit-frame-pointer; do
        [[ $flags == -fomit-frame-pointer ]] || need_code_reader
        build waiting.c "$flags"
        unprivileged flamewalk record --wall -o out.zst -- ./waiting native >truth 2>log
        unfold out.zst
        asleep=$(cat truth)
        expect_share ';_start;.*;main;alternate;call_directly;rest;.*\[sleeping\]$' \
            $((asleep - 4)) $((asleep + 3))
    done
}

test_long_waits_among_short_ones() { # timed
    build waiting.c
    local user expected
    for user in command unprivileged; do
        rm -f out.zst
        "$user" flamewalk record --wall -o out.zst -- ./waiting stalls >truth 2>log
        unfold out.zst
        expected=$(periods "$(cat truth)")
        expect_between "$(count ';stalls;slow_request;.*\[sleeping\]$')" \
            $((expected * 90 / 100)) $((expected * 110 / 100))
    done
}

test_many_napping_threads() { # timed
    build waiting.c
    record --wall -- ./waiting nappers
    expect_share ';napper;.*\[sleeping\]$' 90
}

test_preempted_threads_are_runnable() { # timed
    need_root
    build chain.c
    record --wall -- taskset -c 0 ./chain threads 200 >truth
    expect_time ';worker;outer;.*\[runnable\]$' $(($(paste -s -d + truth)))
    expect_time ';worker;outer;middle;leaf$' 400
}

test_blocked_from_start_to_end() { # timed
    start sleep 60
    wait_until grep -q '^Name:.sleep' /proc/$!/status
    wait_until grep -q '^State:.S' /proc/$!/status
    record --wall -d 500ms -p $!
    expect_between "$(count '^sleep;.*nanosleep.*\[sleeping\]$')" "$(periods 495)" "$(periods 700)"
}

test_blocked_when_sampling_ends() { # timed
    need_root
    record --wall -d 400ms -- sleep 0.8
    expect_between "$(count 'nanosleep.*\[sleeping\]$')" 300 600
}

# Two threads live for a second each, however they divide it.
test_rapid_switching_keeps_totals() { # timed
    need_root
    build waiting.c
    record --wall -- ./waiting ping-pong
    expect_between "$(count)" 1700 2200
    expect_no_text log 'kernel lost|dropped'
    expect_share ';(ping_pong|echo);.*\[(sleeping|runnable)\]$' 60 100 '\[(sleeping|runnable)\]$'
}

test_a_wait_is_its_functions_own_time() {
    record -- sleep 0.4
    expect_text log 'on a CPU for only [0-9.]+% of the time\. --wall shows'
    record --wall -- sleep 0.4
    expect_no_text log 'on a CPU for only'
    flamewalk report --sort self --limit 1 out.zst >table
    expect_text table '^ +[0-9.]+% .*nanosleep'
}
