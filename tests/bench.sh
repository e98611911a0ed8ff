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

# Makes $cgroup, or ends the benchmark. What is left in it at the end is killed.
make_cgroup() {
    local root
    root=$(awk '$3 == "cgroup" && $4 ~ /perf_event/ { v1 = $2 } $3 == "cgroup2" { v2 = $2 }
        END { print v1 ? v1 : v2 }' /proc/self/mounts)
    cgroup=$root/flamewalk-bench-$$
    if [[ ! $root ]] || ! mkdir "$cgroup" 2>/dev/null; then
        echo "skipped: cannot make a cgroup"
        exit
    fi
    trap 'until empty_cgroup && rmdir "$cgroup" 2>/dev/null; do sleep 0.1; done; rm -rf "$scratch"' EXIT
}

empty_cgroup() {
    local pid
    while read -r pid <"$cgroup/cgroup.procs"; do
        kill -KILL "$pid" 2>/dev/null || true
        rm -f "/tmp/perf-$pid.map"
    done
}

# serve COMMAND...: starts it in $cgroup, or says that it is not installed.
serve() {
    if ! command -v "$1" >/dev/null; then
        echo "left out $1, which is not installed"
        return
    fi
    (echo $BASHPID >"$cgroup/cgroup.procs" && exec "$@") &
    disown
}
