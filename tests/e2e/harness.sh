# shellcheck shell=bash
# The test runner and the helpers fail when they should.
# shellcheck disable=SC2016 # the made-up tests expand their own variables

# suite [MARK BODY]...: makes a suite of one test for each BODY, called made/t1, made/t2 and so on.
suite() {
    mkdir -p tests/e2e
    cp "$TESTS"/{run,e2e.sh,each_version.sh} tests
    touch flamewalk
    local number=0
    while (($#)); do
        printf 'test_t%d() {%s\n%s\n}\n' $((++number)) "${1:+ # $1}" "$2"
        shift 2
    done >tests/e2e/made.sh
    export CI='' EXCEPT='' SANITIZE=''
}

# expect_run STATUS SUMMARY [PROGRAM...]
expect_run() {
    expect_status "$1" tests/run '' "${@:3}" >printed
    expect_text printed "^$2 in"
}

test_helpers_fail_on_absent_input() {
    suite '' 'false | cat' \
        '' 'expect_no_text absent word' \
        '' 'touch empty; expect_no_text empty word' \
        '' 'echo text >file; expect_no_text file "("' \
        '' 'expect_no_text <(echo text; false) word' \
        '' 'expect_empty absent' \
        '' 'touch stacks; expect_no_stack word' \
        '' 'expect_equal "$(cat absent)" ""' \
        '' 'zero=0; expect_between zero 0 1' \
        '' 'expect_near 0 0 10' \
        '' 'expect_near 89 100 10' \
        '' '(exit 77)' \
        '' 'echo text >file; expect_no_text file word; expect_near 90 100 10'
    expect_run 1 '1 passed, 12 failed, 0 skipped'
    expect_text printed '^ok +made/t13 '
}

test_only_forced_skips_pass_in_ci() {
    suite '' true '' 'need_machine vax' '' 'need_program no-such-program'
    expect_run 0 '1 passed, 0 failed, 2 skipped'
    CI=true expect_run 1 '1 passed, 1 failed, 1 skipped'
    expect_text printed '^FAIL +made/t3: no-such-program is not installed'
}

test_run_that_only_skips_fails() {
    suite '' 'need_machine vax'
    expect_run 1 '0 passed, 0 failed, 1 skipped'
}

test_misspelt_mark_is_refused() {
    suite '' true timd false
    expect_status 1 tests/run ''
    expect_text log 'would never run'
}

test_skips_inside_cmocka_programs() {
    suite
    gcc -I "$TESTS/unit" -x c - -o tests/made_test -lcmocka <<'END'
#include "testing.h"
TEST(forced) { SKIP("needs a %s", "VAX"); }
TEST(absent) { MISSING("no tool"); }
TEST(silent) { skip(); }
int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(forced), cmocka_unit_test(absent), cmocka_unit_test(silent)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
END
    expect_run 1 '0 passed, 0 failed, 3 skipped' tests/made_test
    CI=true expect_run 1 '0 passed, 2 failed, 1 skipped' tests/made_test
    expect_text printed '^skip +made/forced: needs a VAX'
}

test_only_timed_tests_are_tried_again() {
    export PROC_STAT=$PWD/stat
    echo 'cpu 0 0 0 0 0 0 0 0' >stat
    local steal='echo "cpu 0 0 0 0 0 0 0 $(date +%s%3N)000" >"$PROC_STAT"; false'
    suite '' "$steal" alone "$steal" timed "$steal" timed false
    expect_run 1 '0 passed, 4 failed, 0 skipped'
    expect_equal "$(grep -o '^again [^:]*' printed | xargs)" 'again made/t3 again made/t3'
    SANITIZE=-fsanitize=thread expect_run 1 '0 passed, 4 failed, 0 skipped'
    expect_no_text printed '^again'
}

test_each_version() {
    local name
    for name in sh1 sh2.0 other3; do
        install -D /dev/null "$name/bin/sh"
    done
    expect_equal "$(RUNTIMES='' each_version sh)" /usr/bin/sh
    expect_equal "$(RUNTIMES=. each_version sh | xargs)" '/usr/bin/sh ./sh1/bin/sh ./sh2.0/bin/sh'
    expect_equal "$(RUNTIMES=. each_version no-such-program)" no-such-program
}
