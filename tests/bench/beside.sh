#!/usr/bin/env bash
# What watching a cgroup costs, as flamewalk's share of all the machine's CPU time. Each case is
# measured for $DURATION seconds, 60 by default, after half as long in which flamewalk first meets
# the binaries. An argument chooses cases by a part of their titles.
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

duration=${DURATION:-60}
chosen=${1-}
cpus=$(nproc)
make_cgroup

# In clock ticks.
used_by() {
    awk '{ print $14 + $15 }' "/proc/$1/stat"
}

# watch TITLE RATE FUNCTION: the function starts what is to be watched.
watch() {
    [[ "$1 at $2 Hz" == *"$chosen"* ]] || return 0
    "$3"
    flamewalk record -F "$2" --cgroup "$cgroup" -o out.zst 2>log &
    local profiler=$! warming used peak samples share
    sleep $((duration / 2))
    warming=$(used_by $profiler)
    sleep "$duration"
    used=$(($(used_by $profiler) - warming))
    peak=$(awk '/^VmHWM/ { print $2 }' /proc/$profiler/status)
    kill -INT $profiler
    wait $profiler
    empty_cgroup
    samples=$(sed -n 's/^flamewalk: \([0-9,]*\) samples.*/\1/p' log | tr -d ,)
    share="100 / $(getconf CLK_TCK) / $cpus / $duration"
    echo "$1 at $2 Hz: $(quality)"
    calculate '  %.2f%% of the machine (%.2f%% at first), which was %d%% busy; %d MB' \
        "$used * $share" "2 * $warming * $share" "100 * $samples / $2 / $cpus / (1.5 * $duration)" \
        "$peak / 1e3"
}

c_build() {
    mkdir -p build
    (cd build && "$TESTS/../configure" --without-scdoc >/dev/null)
    serve env MAKEFLAGS= sh -c "while make -s -B -C build -j $((2 * cpus)); do :; done"
}

cxx_build() {
    for _ in $(seq "$cpus"); do serve sh -c "while $COMPILE; do :; done"; done
}

# Each asks for a quarter of a CPU.
services() {
    cp "$TESTS"/workloads/service/* .
    g++ -O2 -g service.cpp -o service
    if command -v javac >/dev/null; then javac Service.java; fi
    serve ./service
    serve java Service
    serve node service.js
    serve python3 service.py
    sleep 5
}

watch 'A parallel C build' 999 c_build
watch 'A parallel C build' 99 c_build
watch 'A parallel C++ build' 99 cxx_build
watch 'Native, Java, Node and Python services' 99 services
