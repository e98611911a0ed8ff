#!/usr/bin/env bash
# Whether diff finds real changes in real runs, and how often it fails a run that did not change.
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

gcc -O2 -D_GNU_SOURCE "$TESTS/workloads/two_parts.c" -o two_parts

# run FILE WORK BYSTANDER
run() {
    flamewalk record -q -o "$1" -- ./two_parts "$2" "$3"
}

run base.zst 500 500
for times in '1000 1000' '1000 500'; do
    # shellcheck disable=SC2086 # two words
    run changed.zst $times
    flagged=$(flamewalk diff --json base.zst changed.zst |
        sed -n 's/^{"name":"\([^"]*\)".*"beyond_noise":true.*/\1/p')
    echo "500 500 against $times flags: ${flagged//$'\n'/ }"
done

passed=0
for ((pair = 0; pair < 20; pair++)); do
    run before.zst 500 500
    run after.zst 500 500
    if flamewalk diff -q --fail-above 10 before.zst after.zst; then
        passed=$((passed + 1))
    fi
done
echo "--fail-above 10 passes $passed of 20 pairs of identical runs"
((passed >= 19))
