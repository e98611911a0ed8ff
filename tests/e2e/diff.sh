# shellcheck shell=bash
# flamewalk diff.

write_runs() {
    printf 'app;main;%s\n' 'gone 400' 'kept 300' 'steady 300' >before.folded
    printf 'app;main;%s\n' 'kept 1380' 'steady 620' >after.folded
}

test_ranks_changes_in_share() {
    write_runs
    flamewalk diff before.folded after.folded >out
    expect_equal "$(sed -n '4,7p' out | tr -s ' ')" " Before After Self Before After Total Function
 40.0% - -40.0 40.0% - -40.0 gone (gone)
 30.0% 69.0% +39.0 30.0% 69.0% +39.0 kept
 30.0% 31.0% +1.0~ 30.0% 31.0% +1.0~ steady"
    expect_text out 'Beyond noise: 2 of 3'
    flamewalk diff before.folded before.folded >out
    expect_text out "No function's share changed"
}

test_has_the_rows_that_report_has() {
    printf '%s\n' 'main;run;add 500' 'main 400' 'idle 100' >before.folded
    printf '%s\n' 'main;run;add_[i] 500' 'main 100' 'idle 400' >after.folded
    flamewalk diff before.folded after.folded >out
    expect_text out '\+30\.0 +idle$'
    expect_text out '-30\.0 +main$'
    expect_no_text out add
}

test_sorts_by_total_and_limits_rows() {
    printf 'app;%s\n' 'outer;a 100' 'outer;b 100' 'outer;c 100' 'x 350' 'y 350' >before.folded
    printf 'app;%s\n' 'outer;a 200' 'outer;b 200' 'outer;c 200' 'x 200' 'y 200' >after.folded
    flamewalk diff --sort total -n 1 before.folded after.folded >out
    expect_equal "$(grep -c '%  ' out)" 1
    expect_text out '\+30\.0 +outer$'
}

test_compares_recordings_at_different_rates() {
    local loop='i=0; while ((i++ < 50000)); do :; done'
    flamewalk record -q -F 500 -o before.zst -- bash -c "$loop"
    flamewalk record -q -F 2000 -o after.zst -- bash -c "$loop"
    flamewalk diff before.zst after.zst -o out.svg >out
    expect_text out '^Before \(before.zst\): .* 485 Hz cpu-clock, [0-9.]+ m?s of CPU time'
    expect_text out '^After \(after.zst\): .* 1,939 Hz'
    expect_no_text out scaled
}

test_chooses_its_measure() {
    local loop='i=0; while ((i++ < 30000)); do :; done'
    flamewalk record -q -o whole.zst -- bash -c "$loop"
    flamewalk record -q -d 50ms -o part.zst -- bash -c "$loop; $loop; $loop; $loop; $loop"
    zstd -dcq whole.zst >text.folded
    local pair expected
    while read -r expected pair; do
        read -ra pair <<<"$pair"
        flamewalk diff "${pair[@]}" >out
        expect_text out "^Comparing $expected"
    done <<'END'
CPU.time[.] whole.zst whole.zst
CPU.time.per.second whole.zst part.zst
CPU.time.per.second whole.zst whole.zst --from 1ms
shares whole.zst text.folded
shares whole.zst whole.zst --measure share
END
    expect_status 1 flamewalk diff --measure time whole.zst text.folded
    expect_text log 'text.folded does not say what its counts stand for'
    expect_status 1 flamewalk diff --measure rate text.folded text.folded
    expect_text log 'has no rate'
}

test_fails_above_a_growth_that_is_not_noise() {
    printf 'app;%s\n' 'work 500 1000' 'bystander 500 500' >slower
    expect_status 3 flamewalk diff --measure time --fail-above 10 slower -o out.svg >out
    expect_text log 'grew by 50.0%, which is more than 10%'
    expect_text out ' 500 +1,000 +\+500 .* work$'
    expect_no_text out bystander
    expect_text out.svg 'work \(500 → 1,000\)'
    expect_status 0 flamewalk diff -q --measure time --fail-above 50% slower
    expect_status 0 flamewalk diff -q --measure time --fail-above 10 - <<<'app;work 20 30'
    expect_text log 'within noise'
    expect_status 1 flamewalk diff --fail-above 10 slower
    expect_text log 'has only shares'
    expect_status 2 flamewalk diff --measure share --fail-above 10 slower
}

test_json() {
    need_feature JANSSON
    need_program python3
    printf 'app;%s\n' '"work" 500 1000' 'bystander 500 500' >slower
    flamewalk diff --json --measure time slower >out.json
    python3 - <<'END'
import json
diff = json.load(open("out.json"))
functions = {each.pop("name"): each for each in diff.pop("functions")}
assert diff == dict(measure="time", unit="samples", before=1000, after=1500, beyond_noise=True), diff
assert functions['"work"'] == dict(
    self_before=500, self_after=1000, total_before=500, total_after=1000, beyond_noise=True)
assert functions["bystander"]["beyond_noise"] is False
END
}

test_fits_a_terminal() {
    need_program script
    write_runs
    printf 'app;main;a_%0200d_z 900\n' 0 >>after.folded
    local command='stty cols 60; flamewalk diff before.folded after.folded'
    TERM=xterm NO_COLOR='' script -qec "$command" /dev/null >coloured
    expect_text coloured $'\e''\[0;31m +\+'
    TERM=xterm NO_COLOR=1 script -qec "$command" /dev/null | tr -d '\r' >plain
    expect_no_text plain $'\e'
    expect_text plain 'a_0.*0_z \(new\)$'
    expect_between "$(LC_ALL=C.UTF-8 wc -L <plain)" 50 60
}

test_keeps_names_as_text() {
    printf 'app;kept 50\n' >before.folded
    printf 'app;\033[2J</script>"&\377 50\n' >$'\033after.folded'
    flamewalk diff before.folded $'\033after.folded' -o out.svg -o out.html >out
    expect_text out '\\x1b\[2J</script>"&\\xff'
    expect_text out.svg '\\x1b\[2J&#60;/script&#62;&#34;&#38;\\xff'
    expect_text out.html '\\\\x1b\[2J\\u003c/script>\\"&\\\\xff'
    cat out out.svg out.html >all
    expect_no_text all $'\e'
}

test_refuses_what_it_cannot_compare() {
    write_runs
    expect_status 2 flamewalk diff before.folded
    expect_status 2 flamewalk diff - -
    expect_status 2 flamewalk diff before.folded after.folded --format svg
    expect_text log 'format goes with -o'
    expect_status 1 flamewalk diff before.folded missing.zst -o out.html
    expect_text log 'missing.zst: No such file'
    expect_status 1 flamewalk diff --focus gone before.folded after.folded -o out.html
    expect_text log 'after.folded has no samples'
    expect_status 2 flamewalk diff before.folded after.folded -o out.zst
    expect_text log 'end the name in .html or .svg'
    expect_status 1 flamewalk diff before.folded after.folded --format svg -o after.folded
    expect_text log 'would destroy an input'
    [[ ! -e out.html && ! -e out.zst ]] || fail "a failed diff left a file"
}

test_takes_a_differential_file_as_both_sides() {
    write_runs
    printf 'app;main;%s\r\n' 'gone 400 0' $'kept\t300\t1380' 'steady 300  620' 'worker 2 0 50' >both
    echo 'app;main;worker 2 50' >>after.folded
    flamewalk diff --ignore steady before.folded after.folded | sed '1,/^$/d' >expected
    gzip <both | flamewalk diff --ignore steady - >out
    sed '1,/^$/d' out | cmp - expected
    expect_text out '^After .*: 1,430 samples'
    flamewalk diff -q both -o out.svg
    expect_text out.svg gone
    expect_status 1 flamewalk report both
    expect_text log 'both is a differential folded file'
    expect_status 1 flamewalk diff both after.folded
    echo 'app;single 5' >>both
    expect_status 1 flamewalk diff both
    expect_text log 'line 5: it has one count'
    expect_status 2 flamewalk diff "$TESTS/recordings/version-1.zst"
    expect_text log 'holds only one profile'
}

test_a_run_that_crashed_does_not_pass_for_a_fast_one() {
    build chain.c
    flamewalk record -q -o before.zst -- ./chain plain 200
    expect_status 134 flamewalk record -q -o after.zst -- sh -c './chain plain 50; exit 134'
    expect_status 1 flamewalk diff --fail-above 10 before.zst after.zst >table
    expect_text log 'status was 0 before and 134 after'
}
