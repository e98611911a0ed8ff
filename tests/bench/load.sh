#!/usr/bin/env bash
# Losses at a high rate, memory over a long run, and the cost of watching a parallel build.
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

cpus=$(nproc)
on_every_cpu="for i in \$(seq $cpus); do $COMPILE & done; wait"
ordinary_user=()
((EUID)) || ordinary_user=(setpriv --reuid 65534 --regid 65534 --clear-groups)
"${ordinary_user[@]}" flamewalk record -F 10000 -o fast.zst -- sh -c "$on_every_cpu" 2>log
echo "Every CPU busy at 10 kHz, as an ordinary user: $(quality)"

# Attached, flamewalk is nobody's parent, so the peak that time reports is its own.
peak_memory() {
    sh -c "sleep 0.3; $1" &
    /usr/bin/time -f %M -o peak flamewalk record -q -p $!
    calculate '%.0f MB' "$(cat peak) / 1e3"
}
gcc -O2 -D_GNU_SOURCE -pthread "$TESTS/workloads/chain.c" -o chain
echo "Peak memory, one compile: $(peak_memory "$COMPILE");" \
    "ten: $(peak_memory "for i in \$(seq 10); do $COMPILE; done")"
echo "Peak memory, the same stacks for 3 s: $(peak_memory './chain split 3000');" \
    "30 s: $(peak_memory './chain split 30000')"

root=$(awk '$3 == "cgroup" && $4 ~ /perf_event/ { v1 = $2 } $3 == "cgroup2" { v2 = $2 }
    END { print v1 ? v1 : v2 }' /proc/self/mounts)
cgroup=$root/flamewalk-bench-$$
if [[ ! $root ]] || ! mkdir "$cgroup" 2>/dev/null; then
    echo "skipped the parallel build: cannot make a cgroup"
    exit
fi
trap 'rmdir "$cgroup"; rm -rf "$scratch"' EXIT
mkdir build
(cd build && "$TESTS/../configure" --without-scdoc >/dev/null)

# watch WHAT RATE COMMAND: records the command in the cgroup, as it repeats for a minute.
watch() {
    # shellcheck disable=SC2016 # for the inner shell
    /usr/bin/time -f '(%U + %S) / %e' -o share \
        sh -c 'echo $$ >pid; exec flamewalk record "$@" 2>log' sh -F "$2" --cgroup "$cgroup" &
    until grep -qs recording log; do sleep 0.02; done
    (
        echo $BASHPID >"$cgroup/cgroup.procs"
        for ((SECONDS = 0; SECONDS < 60; )); do MAKEFLAGS='' sh -c "$3" >/dev/null; done
    )
    kill -INT "$(cat pid)"
    wait
    echo "$1 in a cgroup at $2 Hz: $(quality);" \
        "flamewalk used $(calculate %.2f%% "100 * $(cat share) / $cpus") of the machine"
    rm log
}

rm log
own_build="make -s -B -C build -j $((2 * cpus))"
watch 'A parallel C build' 999 "$own_build"
watch 'A parallel C build' 99 "$own_build"
watch 'A parallel C++ build' 99 "$on_every_cpu"
