# shellcheck shell=bash
# flamewalk compare.

# field EXPRESSION: evaluates JavaScript on the JSON in ./result, which is `it`.
field() {
    node -p "const it = JSON.parse(require('fs').readFileSync('result', 'utf8')); $1"
}

test_with_frame_pointers() { # timed
    need_feature JANSSON
    need_program node
    build chain.c -O0 -fno-omit-frame-pointer
    flamewalk compare -q -n 2 --json -- sh -c 'echo noise; exec ./chain plain 150' >result
    expect_between "$(field 'Math.round(it.fp_agreement_percent)')" 88 100
    expect_text <(field it.recommendation) '^(--unwind fp is enough|Use --unwind auto)'
    for mode in fp dwarf auto; do
        expect_between "$(field "Math.round(it.modes.$mode.complete_percent)")" 90 100
        expect_near "$(field "it.modes.$mode.samples")" "$(periods 300)" 10
        expect_equal "$(field "const m = it.modes.$mode; m.sample_cost_ns > 0 &&
            m.unwind_ns_per_sample > 0 && m.slowdown_low_percent <= m.slowdown_percent &&
            m.slowdown_percent <= m.slowdown_high_percent")" true
    done
    expect_between "$(field 'Math.round(it.modes.fp.bytes_per_sample)')" 64 400
    expect_between "$(field 'Math.round(it.modes.dwarf.bytes_per_sample)')" 2000 65535
}

test_without_frame_pointers() {
    need_feature JANSSON
    need_program node
    build chain.c -fomit-frame-pointer
    unprivileged flamewalk compare -q -n 1 --json -- ./chain plain 120 >result
    expect_between "$(field 'Math.round(it.fp_agreement_percent)')" 0 5
    expect_equal "$(field 'it.fp_breakers[0].function + " " + it.fp_breakers[0].object')" \
        "leaf $PWD/chain"
    expect_equal "$(field 'it.fp_breakers.slice(0, 4).map(b => b.function).sort().join()')" \
        leaf,middle,outer,plain
    expect_text <(field it.recommendation) '^Use --unwind auto.*rebuild chain with'
}

# GCC gives a leaf that needs no stack no frame, even with frame pointers on.
test_table_shows_skipped_callers_and_the_baseline() { # timed
    need_machine x86_64 # a link register would give the caller
    build chain.c -fno-omit-frame-pointer -momit-leaf-frame-pointer
    flamewalk compare -n 1 --baseline "./chain 'plain' 10" -- ./chain plain 120 >table 2>log
    expect_text log 'step 7 of 7'
    expect_text table '^ +fp +dwarf +auto$'
    expect_text table '^ +(9[0-9]|100)\.[0-9]% +skips a caller'
    expect_text table '% +leaf \(chain\)$'
    expect_no_text table 'outer \(chain\)'
    expect_text table '^ +\+[0-9]{2,}\.[0-9]% \(95% confidence'
}

test_failing_command_stops_it() {
    # shellcheck disable=SC2016 # for the inner shell
    echo 'echo >>runs; [ "$(wc -l <runs)" -lt 3 ] || { echo broken >&2; exit 9; }' >flaky
    expect_status 1 flamewalk compare -- sh flaky >table
    expect_text log '^broken$'
    expect_text log 'sh flaky failed with status 9'
    expect_equal "$(wc -l <runs) $(wc -c <table)" '3 0'
    expect_status 2 flamewalk compare
}

test_stack_deeper_than_the_kernels_chain() {
    (($(cat /proc/sys/kernel/perf_event_max_stack) < 300)) || skip "the kernel follows long chains"
    build chain.c -O0 -fno-omit-frame-pointer
    flamewalk compare -q -n 1 -- ./chain deep 100 >table
    expect_text table "^ +(9[0-9]|100)\.[0-9]% +stops at the kernel's limit"
    expect_no_text table 'descend|rebuild chain'
}

test_stripped_static_program() {
    build chain.c -O0 -fno-omit-frame-pointer -static -s
    flamewalk compare -q -n 1 -- ./chain plain 100 >table
    expect_text table '^ +(8[5-9]|9[0-9]|100)\.[0-9]% +right'
}
