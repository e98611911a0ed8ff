# shellcheck shell=bash
# flamewalk export: other tools' formats, and the safety of inputs and names.

example=$TESTS/workloads/two_threads.perf.txt

pprof() {
    go tool pprof -symbolize=none "$@"
}

need_pprof() {
    need_program go
    go tool -n pprof >/dev/null || missing "this go has no pprof"
}

# expect_same_totals INPUT: each function's self and total, as pprof and report have them.
# To report, a wait is the self of the function that waited.
expect_same_totals() {
    flamewalk export -q "$1" -o out.pb.gz
    pprof -top -nodefraction=0 -hide=sleeping out.pb.gz |
        awk '$2 ~ /%$/ && $1 != "flat" { print $6, $1, $4 }' | sort >theirs
    flamewalk report "$1" --sort total --limit 0 | tr -d , |
        awk '$1 ~ /%$/ && $3 ~ /%$/ && !/sleeping/ { print $5 ~ /%$/ ? $6 : $5, $2, $4 }' | sort >ours
    (($(wc -l <ours) >= 4)) || fail "too few functions: $(cat ours)"
    diff ours theirs
}

test_pprof_totals() {
    need_pprof
    expect_same_totals "$example"
    printf '%s\n' 'main;fib;fib 500' 'main;[truncated];f;g_[i] 20' 'main;wait;[sleeping] 1300' \
        'main 2' >text
    expect_same_totals text
    expect_text <(pprof -top out.pb.gz) '^ +1300 .* 1300 .*\[sleeping\]'

    build checksum.c -g -Wl,--build-id=0x0123456789abcdef
    record -- ./checksum
    flamewalk export -q out.zst --focus '^main$' --no-kernel -o user.zst
    expect_same_totals user.zst
    pprof -raw out.pb.gz >raw
    expect_text raw '^samples/count(\[dflt\])? cpu/nanoseconds$'
    expect_text raw '^1: .*/checksum 0123456789abcdef \[FN\]\[FL\]\[LN\]\[IN\]$'
    expect_text raw ' M=[0-9]+ mix .*/checksum.c:6'
    expect_text raw '^ +checksum .*/checksum.c:12'
    expect_text raw 'thread:\[checksum\]'
}

test_pprof_labels_of_merged_files() {
    need_pprof
    build checksum.c
    local zone
    for zone in east west; do
        record --label service=sums --label zone=$zone -d 100ms -- ./checksum
        mv out.zst $zone.zst
    done
    flamewalk export -q east.zst west.zst -o out.pb.gz
    pprof -top -tagfocus zone=west out.pb.gz >top
    expect_text top "accounting for $(count), "
    flamewalk report east.zst west.zst >shown
    expect_text shown '^service=sums$'
}

test_speedscope() {
    need_feature JANSSON
    need_program python3
    flamewalk export -q "$example" -o out.speedscope.json
    python3 "$TESTS/workloads/unfold_json.py" out.speedscope.json >stacks
    diff - stacks <<END
server (100) in server (100): 0 ms main;parse 1
server (100) in server (100): 1 ms main;parse;next_token 1
server (100) in server (100): 2000 ms main;parse;parse 1
worker 1 (101) in server (100): 0 ms work;write;sys_write 1
worker 1 (101) in server (100): 1000 ms work;filter 1
END
}

test_firefox() {
    need_feature JANSSON
    need_program python3
    flamewalk export -q "$example" -o out.firefox.json
    python3 "$TESTS/workloads/unfold_json.py" out.firefox.json >stacks
    diff - stacks <<END
server (100): 0 ms main;parse 1
server (100): 1 ms main;parse;next_token 1
server (100): 2000 ms main;parse;parse 1
worker 1 (101): 0 ms work;write;sys_write 1
worker 1 (101): 1000 ms work;filter 1
END
}

test_json_left_out() {
    [[ $FEATURES != *HAVE_JANSSON* ]] || skip "built with jansson"
    expect_status 1 flamewalk export "$example" -o out.speedscope.json
    expect_text log 'built without Jansson'
}

# A thread's name is the one place where a program chooses any bytes at all.
record_awkward_names() {
    build checksum.c
    cp checksum $'a;\n\033[2J\377"&'
    record -- ./$'a;\n\033[2J\377"&'
    printf 'p 1 1.0: 1001001 cpu-clock:\n\t 10 </script><b a="'\''&amp;\\;\033]0;x\a\377\302\233 (/o)\n' >text
}

readonly clean_function='</script><b a="'\''&amp;\;\x1b]0;x\x07\xff\xc2\x9b'
readonly clean_thread='a; \x1b[2J\xff"&'

expect_harmless() {
    iconv -f UTF-8 -t UTF-8 "$1" >/dev/null
    LC_ALL=C.UTF-8 expect_no_text "$1" '[[:cntrl:]]'
}

test_names_stay_text() {
    record_awkward_names
    expect_harmless log
    local options
    for options in '' --tree --by=thread --by=object --split=process --callers=script; do
        flamewalk report out.zst text ${options:+"$options"} >>shown
    done
    expect_harmless shown
    grep -qF "$clean_function" shown
    grep -qF "$clean_thread" shown
    flamewalk annotate checksum out.zst --binary checksum --raw $'\033.bin' >listing 2>&1
    expect_harmless listing

    flamewalk export out.zst text -o - >stacks
    expect_harmless stacks
    expect_no_text stacks '^[^;]*$|[^0-9]$'
    grep -qxF "p;${clean_function//;/:} 1" stacks
}

test_names_stay_text_in_json() {
    need_feature JANSSON
    need_program python3
    record_awkward_names
    local file
    for file in out.speedscope.json out.firefox.json; do
        flamewalk export -q out.zst text -o $file --title $'"\377\n'
        expect_harmless $file
        python3 "$TESTS/workloads/unfold_json.py" $file >stacks
        grep -qF " ms $clean_function " stacks
        grep -qF "$clean_thread (" stacks
    done
}

test_names_stay_text_in_pprof() {
    need_pprof
    record_awkward_names
    flamewalk export -q out.zst text -o out.pb.gz
    pprof -raw out.pb.gz >raw
    expect_harmless raw
    grep -qF " $clean_function " raw
    grep -qF "thread:[$clean_thread]" raw
}

test_inputs_survive() {
    echo 'app;f 1' >in.folded
    ln -s in.folded link.folded
    local output
    for output in in.folded ./in.folded link.folded; do
        expect_status 1 flamewalk export in.folded --focus nothing -o $output
        expect_text log 'would destroy the input'
    done
    # shellcheck disable=SC2094 # that is the mistake under test
    expect_status 1 flamewalk flame - --format svg -o in.folded <in.folded
    flamewalk export -q in.folded -o a.zst -o b.zst
    mv b.zst a.zst.old
    expect_status 1 flamewalk export a.zst.old -o a.zst
    expect_equal "$(cat in.folded)" 'app;f 1'

    # Nor does a bad input cost an earlier output.
    expect_status 1 flamewalk export missing -o in.folded
    expect_equal "$(cat in.folded)" 'app;f 1'
    expect_equal "$(find . -name '.flamewalk-*')" ''
    expect_status 2 flamewalk export in.folded
}

test_cut_recording_made_whole() {
    build checksum.c
    record -- sh -c './checksum; sleep 1.1; ./checksum'
    head -c $(($(stat -c %s out.zst) - $(zstd -dc out.zst | zstd -19 | wc -c) - 100)) out.zst >cut.zst
    cp cut.zst copy
    expect_status 0 flamewalk report cut.zst >shown
    expect_text log 'cut.zst was cut'
    expect_text shown ' checksum '

    expect_status 0 flamewalk export cut.zst -o cut.zst
    cmp cut.zst.old copy
    unfold cut.zst
    expect_share ';main;checksum' 80
    flamewalk export copy -o - | cmp - <(zstd -dc cut.zst)
}

test_pprof_types_do_not_depend_on_what_waited() {
    need_pprof
    record --wall -- sleep 0.1
    flamewalk export -q out.zst --ignore '[sleeping]' --ignore '[runnable]' -o busy.zst
    flamewalk export -q busy.zst -o busy.pb.gz
    expect_text <(pprof -raw busy.pb.gz) '^samples/count(\[dflt\])? wall/nanoseconds$'
}
