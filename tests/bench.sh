# shellcheck shell=bash
# Helpers for the benchmarks that run flamewalk itself. `make bench` starts them in the build
# directory; they go on in an empty one.
set -eu
TESTS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
scratch=$(mktemp -d /var/tmp/flamewalk-bench.XXXXXX)
trap 'rm -rf "$scratch"' EXIT
chmod 777 "$scratch"
cp flamewalk "$scratch"
PATH=$scratch:$PATH
cd "$scratch"

# A few seconds of g++.
cp "$TESTS/workloads/slow_to_compile.cpp" .
export COMPILE='g++ -O2 -c slow_to_compile.cpp -o /dev/null'

# calculate FORMAT EXPRESSION...
calculate() {
    local IFS=,
    awk "BEGIN { printf \"$1\\n\", ${*:2} }"
}

# The middle one of the numbers on standard input.
median() {
    sort -g | awk '{ all[NR] = $1 } END { print all[int((NR + 1) / 2)] }'
}

# What the summary in ./log says of stacks and losses.
quality() {
    grep 'stacks complete' log | sed 's/^ *//'
}
