# shellcheck shell=bash
# The tutorial's commands work as they are written.

test_from_a_slow_program_to_a_verified_fix() {
    need_program python3
    local page=$TESTS/../doc/tutorial.md
    PATH=$(dirname "$(command -v flamewalk)"):$(dirname "$(each_version python3 | sed -n 1p)"):$PATH
    awk '/^`/ { is_code = /python/; next } is_code' "$page" >orders.py
    sed -n 's/^\$ //p' "$page" >commands
    bash -e commands >output 2>&1 || fail "$(cat output)"
    expect_equal "$(grep -cx 15799 output)" 2
    expect_text output '^ +([5-9][0-9]|100)\..% .* 15 +if order\["customer"\] not in seen:'
    expect_text output 'The whole run: .* \(-[5-9][0-9]\..%\)'
}
