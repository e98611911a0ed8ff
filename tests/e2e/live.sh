# shellcheck shell=bash
# top, --delay and --control.

test_top_on_a_terminal() {
    need_program python3
    build chain.c
    TERM=xterm python3 "$TESTS/workloads/terminal.py" flamewalk top -F 5000 --every 200ms -- \
        sh -c 'echo said meanwhile; exec ./chain plain 60000' >result <<'END'
size 20 80
see \n[1-9][0-9,]{2,} samples
see By self\n.*Self.*\n>.* leaf +chain\n
type c
see Callers of leaf\n.*\n>.* middle
type c
see Callers of middle\n.*\n>.* outer
type \r
see Callees of outer\n.*\n>.* middle
type \x7f\x7f\x7fs/OUT\r
see By total, matching: OUT\n.*\n>.* outer +chain\n\n
type \x7fp\x1b[B
see Paused. By total\n.*\n .*\n>
size 8 50
see \A(.{0,50}\n){7}c callers.{0,41}\Z
type w
see Saved .* to flamewalk.zst
type q
END
    expect_text result '^status 130$'
    expect_text result '^restored True$'
    expect_text result '^said meanwhile'
    unfold flamewalk.zst
    expect_share ';main;plain;outer;middle;leaf$' 85
}

test_top_in_a_pipe() {
    build chain.c
    flamewalk top --every 300ms -n 1 -- ./chain plain 700 >tables
    expect_no_text tables $'\e'
    expect_between "$(grep -c ' leaf  *chain$' tables)" 2 100
    expect_near "$(awk '/samples in/ { sum += $1 } END { print sum }' tables)" "$(periods 700)" 10
}

test_top_ends_with_its_reader() {
    build chain.c
    start ./chain plain 60000
    { flamewalk top --every 100ms -p $! || echo "status $?" >&2; } 2>log | head -n 1 >first
    expect_text first 'samples'
    expect_empty log
}

test_top_reports_output_that_cannot_be_written() {
    expect_status 125 flamewalk top --every 100ms -- sleep 10 >/dev/full
    expect_text log 'cannot write to standard output: No space'
}

test_control_marks_what_is_recorded() {
    build marks.c
    record --control fifo:ctl,ack --delay -1 -- ./marks ctl ack
    expect_time '^marks;_start;.*;main;marked' 200
    expect_no_stack ';main;(before|after)'
    [[ ! -e ctl && ! -e ack ]] || fail "the FIFOs that it made are still there"
}

test_delay_leaves_out_the_start_but_knows_its_mappings() {
    build marks.c
    record --delay 150ms -- ./marks
    expect_time '^marks;_start;.*;main;after' 200
    expect_text log 'samples in .* of '
    record --delay 1h -- ./marks
    expect_text log 'no samples'
    expect_text log 'paused throughout'
}

test_bad_control() {
    : >file
    expect_status 125 flamewalk record --control file -- true
    expect_text log 'file is not a FIFO'
    expect_status 125 flamewalk record --control same,./same -- true
    expect_text log 'not the same one'
    expect_status 125 flamewalk record --control fd:3,4 -- true
    expect_text log 'not descriptors'
    expect_status 125 flamewalk record --delay -1 -- true
    expect_text log 'goes with --control'
}
