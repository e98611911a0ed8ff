# shellcheck shell=bash
# Cgroups, and recordings cut into intervals.

test_cgroup_with_processes_coming_and_going() { # timed
    make_cgroup
    build chain.c
    cp chain before && cp chain after && cp chain outside
    start sh -c "$JOIN" "$CGROUP" ./before plain 60000
    start ./outside plain 60000
    start_recording --cgroup "$CGROUP"
    sh -c "$JOIN" "$CGROUP" sh -c 'for i in 1 2 3 4 5 6 7 8 9 10; do ./after plain 20; done'
    finish_recording
    expect_share '^before;_start;.*;main;plain;outer;middle;leaf$' 90 100 '^before;'
    expect_share '^after;_start;.*;main;plain;outer;middle;leaf$' 85 100 '^after;'
    expect_time '^after;.*;plain;outer' 200
    expect_no_stack '^(outside|swapper|\[unknown\]);'
}

# At a low rate most events wait, and samples say which cgroup they are of.
test_cgroup_at_a_low_rate() { # timed
    make_cgroup
    unshare --mount true || skip "cannot make a mount namespace"
    mkdir "$CGROUP/shop.service" private
    at_exit "wait_until rmdir '$CGROUP/shop.service'"
    build chain.c
    start_recording -F 99 --cgroup "$CGROUP" -o out.pb.gz
    # shellcheck disable=SC2016 # for the inner shell
    sh -c "$JOIN" "$CGROUP/shop.service" unshare --mount sh -c 'mount -t tmpfs none private &&
        cp chain private/brief && for i in $(seq 15); do private/brief plain 50; done'
    finish_recording
    expect_share '^brief;_start;.*;main;plain;outer' 80 100 '^brief;'
    expect_text <(gzip -dc out.pb.gz) shop.service
}

test_cgroup_of_sleepers() { # timed
    make_cgroup
    start sh -c "$JOIN" "$CGROUP" sleep 60
    wait_until grep -q '^Name:.sleep' /proc/$!/status
    wait_until grep -q '^State:.S' /proc/$!/status
    record --cgroup "$CGROUP" -d 200ms
    expect_equal "$(count)" 0
    record --wall --cgroup "$CGROUP" -d 300ms
    expect_between "$(count '^sleep;.*nanosleep.*\[sleeping\]$')" "$(periods 295)" "$(periods 500)"
}

test_cgroup_that_cannot_be_followed() { # timed
    make_cgroup
    start pretending no-cgroup flamewalk record -o out.zst -d 1s --cgroup "$CGROUP" 2>log
    wait_until grep -qs recording log
    touch refuse
    rmdir "$CGROUP" && mkdir "$CGROUP"
    wait $!
    expect_text <(tr -s ' \n' ' ' <log) 'could not be sampled: Too many open files'
}

test_sleepers_moved_in_and_out() { # timed
    make_cgroup
    cp "$(command -v sleep)" leaver && cp leaver comer
    start sh -c "$JOIN" "$CGROUP" ./leaver 60
    local leaver=$!
    start ./comer 60
    local comer=$!
    wait_until grep -q '^Name:.leaver' /proc/$leaver/status
    start sh -c "exec flamewalk record --wall -d 2s -o out.zst --cgroup $CGROUP 2>log"
    wait_until grep -qs recording log
    echo "$leaver" >"$CGROUP/../cgroup.procs"
    echo "$comer" >"$CGROUP/cgroup.procs"
    wait $!
    unfold out.zst
    expect_between "$(count '^leaver;')" 0 1000
    expect_between "$(count '^comer;')" 900 2200
}

test_cgroup_made_anew() {
    make_cgroup
    build chain.c
    start_recording --cgroup "$CGROUP"
    sleep 1.2 # until the profiler has gone quiet
    rmdir "$CGROUP" && mkdir "$CGROUP"
    sh -c "$JOIN" "$CGROUP" ./chain plain 120
    finish_recording
    expect_share '^chain;_start;.*;main;plain;outer;middle;leaf$' 90
}

test_not_a_cgroup() {
    need_root
    expect_status 125 flamewalk record --cgroup missing
    expect_text log 'cannot open the cgroup missing'
    expect_status 125 flamewalk record --cgroup .
    expect_text log 'fix: name a directory of the cgroup2 hierarchy'
}

test_whole_machine_needs_privilege() {
    (($(cat /proc/sys/kernel/perf_event_paranoid) > 0)) || skip "any user may sample the machine"
    expect_status 125 unprivileged flamewalk record -a
    expect_text log 'perf_event_paranoid=0'
}

# The outer recording sees the same run whole.
test_intervals_add_up() { # timed
    build chain.c
    record -- flamewalk record -q --every 200ms -o 'part-%H%M%S.zst' -o 'part-%H%M%S.folded' -- \
        ./chain plain 900
    local whole parts=(part-*.zst)
    whole=$(count '^chain;.*;leaf$')
    ((${#parts[@]} >= 5)) || fail "only ${#parts[@]} intervals"
    cat part-*.folded | sed -E 's/;[^;]*_\[k\]//g' >stacks
    expect_share '^chain;_start;.*;main;plain;outer;middle;leaf$' 95
    expect_between "$(count ';leaf$')" $((whole * 97 / 100)) $((whole * 103 / 100))
    local sum
    sum=$(count)
    flamewalk export "${parts[@]}" -o - >stacks
    expect_equal "$(count)" "$sum"
}

test_waiting_spans_intervals() { # timed
    need_root
    flamewalk record -q --wall --every 200ms -o 'part-%H%M%S.folded' -- sleep 0.7
    cat part-*.folded >stacks
    expect_between "$(count 'nanosleep.*\[sleeping\]$')" "$(periods 690)" "$(periods 800)"
}

test_keep_deletes_only_our_own() {
    local theirs
    theirs=part-$(date +%Y).svg
    echo theirs >"$theirs"
    flamewalk record -q --every 100ms --keep 2 -o 'part-%Y.svg' -- sleep 0.8
    expect_equal "$(cat "$theirs")" theirs
    expect_equal "$(find . -type f | wc -l)" 3
    [[ ! -e ${theirs%.svg}_0002.svg ]] || fail "the oldest file was kept"
}

test_keep_goes_on_when_an_output_fails() {
    expect_status 125 bash -c 'ulimit -f 20; exec flamewalk record -q --every 100ms --keep 2 \
        -o "part-%Y.folded" -o "large-%Y.html" -- sleep 0.8'
    expect_equal "$(find . -name 'part-*' | wc -l)" 2
}

test_labels() {
    build chain.c
    record --label service=shop --label 'note=a=b c' -o out.pb.gz -- ./chain plain 50
    expect_text <(flamewalk report out.zst) 'service=shop'
    expect_text <(gzip -dc out.pb.gz) 'a=b c'
    # They stay with their samples through a merge.
    mv out.zst shop.zst
    record --label service=bank -- ./chain plain 50
    flamewalk export shop.zst out.zst -o merged.zst
    flamewalk export merged.zst -o merged.pb.gz
    expect_text <(gzip -dc merged.pb.gz) 'a=b c'
    expect_text <(gzip -dc merged.pb.gz) bank
}

test_interval_names_need_a_time() {
    expect_status 125 flamewalk record --every 1s -o fixed.zst -- touch ran
    expect_text log 'strftime'
    [[ ! -e ran ]] || fail "the command ran"
}

test_samples_are_labelled_by_cgroup() {
    need_program go
    make_cgroup
    [[ $(stat -c %i "${CGROUP%/*}") == 1 ]] || skip "needs the whole tree of cgroups"
    printf '5.7\n%s\n' "$(uname -r)" | sort -CV || skip "needs Linux 5.7"
    local id inner
    id=$(printf '%064d' 7)
    for inner in shop.service "docker-$id.scope"; do
        mkdir "$CGROUP/$inner"
        at_exit "wait_until rmdir '$CGROUP/$inner'"
    done
    build chain.c
    cp chain brief
    start_recording --cgroup "$CGROUP" --label region=north
    sh -c "$JOIN" "$CGROUP/docker-$id.scope" ./chain plain 400
    # These exit before their samples are handled, and their parent is elsewhere.
    for _ in 1 2 3 4 5; do sh -c "$JOIN" "$CGROUP/shop.service" ./brief plain 10; done
    finish_recording
    flamewalk export out.zst -o out.pb.gz
    labelled() {
        go tool pprof -symbolize=none -sample_index=samples -top -nodefraction=0 \
            -tagfocus="^process:$1$,^$2$" out.pb.gz |
            sed -n 's/^Showing nodes accounting for \([0-9]*\),.*/\1/p'
    }
    expect_share '^chain;' 50 99
    expect_equal "$(labelled chain "container_id:$id")" "$(count '^chain(;|$)')"
    expect_equal "$(labelled brief systemd_unit:shop.service)" "$(count '^brief(;|$)')"
    expect_equal "$(labelled brief "container_id:$id")" 0
    expect_equal "$(labelled brief region:north)" "$(count '^brief(;|$)')"
}

has_hidden_samples() {
    flamewalk export .flamewalk-* -o - 2>/dev/null | grep ';leaf' >/dev/null
}

test_next_run_finishes_a_killed_run() {
    build chain.c
    start ./chain plain 60000
    local target=$! pattern=part-%s.zst began=$EPOCHSECONDS hidden samples
    start flamewalk record -q -p $target --every 1h -o "$pattern"
    local recorder=$!
    wait_until has_hidden_samples
    hidden=$(echo .flamewalk-*)
    flamewalk record -q --every 1h -o "$pattern" -- true
    [[ -e $hidden ]] || fail "the file of a live run was taken"
    rm part-*

    kill -KILL $recorder $target
    wait $recorder || true
    flamewalk export "$hidden" -o - >stacks
    samples=$(count)
    local killed=$EPOCHSECONDS
    flamewalk record -q --every 1h -o 'other-%s.zst' -- sleep 1.1
    [[ -e $hidden ]] || fail "the file of another pattern was taken"

    flamewalk record --every 1h -o "$pattern" -- true 2>log
    expect_equal "$(find . -name '.flamewalk-*')" ''
    local parts=(part-*)
    expect_equal ${#parts[@]} 2
    expect_between "${parts[0]//[^0-9]/}" "$began" "$killed"
    expect_text log "finished ${parts[0]}"
    unfold "${parts[0]}"
    expect_equal "$(count)" "$samples"
    expect_text <(flamewalk report "${parts[0]}") 'cut off'
}

test_each_interval_has_its_own_notes() {
    build publisher.c
    build chain.c
    flamewalk record --every 400ms -o 'part-%H%M%S.zst' -- sh -c \
        './publisher emit run 1000; ./chain plain 900' 2>log
    local part noted=0 advice='has no function names'
    for part in part-*.zst; do
        flamewalk report "$part" | tr -s ' \n' ' ' >printed
        ! grep -q "$advice" printed || noted=$((noted + 1))
    done
    expect_between $noted 2 1000
    expect_no_text printed "$advice"
    expect_equal "$(grep -c "$advice" log)" 1
}

test_runtimes_in_containers() { # timed
    need_machine x86_64
    need_code_reader
    need_program java javac node ruby php luajit
    make_cgroup
    unshare --pid --mount --fork true 2>/dev/null || skip "namespaces are not allowed"
    local workloads=$TESTS/workloads command
    javac -J-XX:TieredStopAtLevel=1 -d . "$workloads/Nest.java"
    start_recording --cgroup "$CGROUP"
    for command in 'java -XX:-Inline Nest 200' "node $workloads/nest.js 200" \
        "ruby $workloads/script.rb threads 40" "php $workloads/calls.php 0.03" \
        "luajit $workloads/calls.lua 0.03"; do
        sh -c "$JOIN" "$CGROUP" unshare --pid --fork --mount-proc sh -c "$command" >/dev/null
    done
    finish_recording
    local hot
    for hot in 'int Nest\.inner' 'JS:.inner ' 'rb::Shop::Cart#total' 'php::App.spin' 'lua::spin'; do
        expect_between "$(count "^[^;]*;[^[].*;$hot")" 50 5000
    done
}

test_runs_that_share_a_pattern_keep_all_their_files() {
    local who pids=()
    for who in first second; do
        start flamewalk record -q --every 1h --label who=$who -o part%%.pb.gz -o part%%.zst -- \
            sh -c "touch $who; until [ -e first -a -e second ]; do sleep 0.02; done"
        pids+=($!)
    done
    wait "${pids[0]}"
    wait "${pids[1]}"
    expect_equal "$(LC_ALL=C && echo part*)" 'part%.pb.gz part%.zst part%_0002.pb.gz part%_0002.zst'
}
