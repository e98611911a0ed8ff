#!/usr/bin/env bash
# Losses at a high rate, and memory over a long run.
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
