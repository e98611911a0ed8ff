#!/usr/bin/env bash
# What a busy thread of each runtime loses to flamewalk, and to the other profilers that are there.
#
# Each program reads the clock in a loop, 30 calls deep, and prints the percentage of every 100 ms
# that went in gaps. The median of those resolves what a wall clock on a shared machine cannot.
#
#   [RATE=499] [ASYNC_PROFILER=DIR/libasyncProfiler.so] make bench ONLY=steady
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

rate=${RATE:-970}
windows=${WINDOWS:-50}
timed=(/usr/bin/time -f '%U %S' -o)
cp "$TESTS"/workloads/gaps/* .

lost() {
    "$@" 2>log | grep -E '^[0-9.]+$' | median
}

# slowdown TITLE COMMAND...
slowdown() {
    calculate "  $1: %.1f%% slower" "100 * (100 - $alone) / (100 - $(lost "${@:2}" "$windows")) - 100"
}

# measure COMMAND...
measure() {
    echo "$1"
    command -v "$1" >/dev/null || { echo "  skipped: not installed" && return 1; }
    alone=$(lost "$@" 15)
    slowdown flamewalk "${timed[@]}" both flamewalk record -F "$rate" -o out.zst -- "${timed[@]}" target "$@"
    cat target both | awk '{ cpu[NR] = $1 + $2 }
        END { printf "  its own CPU time: %.1f%% of the target'\''s\n", 100 * (cpu[2] / cpu[1] - 1) }'
}

perf=(perf record -q -N -e cpu-clock -F "$rate" --call-graph dwarf -o perf.data --)

[[ ! $(command -v javac) ]] || javac Gaps.java
if measure java Gaps; then
    slowdown perf "${perf[@]}" java Gaps
    [[ ! ${ASYNC_PROFILER-} ]] || slowdown async-profiler java \
        "-agentpath:$ASYNC_PROFILER=start,event=cpu,interval=$((1000000000 / rate)),file=out.collapsed" Gaps
fi
if measure /usr/bin/python3 gaps.py; then
    slowdown perf "${perf[@]}" /usr/bin/python3 gaps.py
    if command -v py-spy >/dev/null; then
        spy=(py-spy record -r "$rate" -f raw -o spy.folded)
        slowdown py-spy "${spy[@]}" -- /usr/bin/python3 gaps.py
        slowdown 'py-spy --nonblocking' "${spy[@]}" --nonblocking -- /usr/bin/python3 gaps.py
    fi
fi
measure node gaps.js || true
measure ruby gaps.rb || true
measure php gaps.php || true
measure luajit gaps.lua || true
