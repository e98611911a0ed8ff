#!/usr/bin/env bash
# flamewalk's memory and descriptors under --every, beside programs that never stop making new code.
# It lasts $DURATION seconds, 600 by default, and fails if the last sixth needs a tenth more than
# the third did. $LOG names a file for each reading.
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

duration=${DURATION:-600}
readings=${LOG:-readings}
make_cgroup
cp "$TESTS"/workloads/churn/* "$TESTS/workloads/GuestX.java" .
gcc -O2 -D_GNU_SOURCE -pthread "$TESTS/workloads/chain.c" -o chain
if command -v javac >/dev/null; then javac Churn.java GuestX.java; fi

# With its compilation cache, Node itself would keep all the code.
serve node --expose-gc --no-compilation-cache churn.js
serve node --expose-gc --no-compilation-cache --perf-basic-prof churn.js
serve java -XX:+UseSerialGC -Xmx32m Churn
serve python3 churn.py
serve ruby churn.rb
serve php -d memory_limit=-1 churn.php
serve luajit churn.lua
# shellcheck disable=SC2016 # for the inner shell
serve sh -c 'n=0; while sleep 0.5; do
    n=$((n + 1)); cp chain brief$n; ./brief$n plain 5 >/dev/null; rm brief$n
    [ $((n % 8)) != 0 ] || timeout 0.3 luajit churn.lua; done'

flamewalk record -q --cgroup "$cgroup" -d "${duration}s" --every 15s --keep 2 \
    -o '%H%M%S.zst' -o '%H%M%S.pb.gz' &
profiler=$!
sleep 1
: >"$readings"
for ((SECONDS = 0; SECONDS < duration - 3; )); do
    descriptors=("/proc/$profiler"/fd/*)
    echo "$SECONDS $(awk '/^VmRSS/ { print $2 }' "/proc/$profiler/status") ${#descriptors[@]}" \
        >>"$readings"
    sleep 2
done
wait $profiler

# sixth N COLUMN: the readings of that part of the run.
sixth() {
    awk "int(6 * \$1 / $duration) + 1 == $1 { print \$$2 }" "$readings"
}
printf '%-14s %16s %16s %12s\n' seconds 'median RSS, MB' 'highest RSS, MB' descriptors
for part in 1 2 3 4 5 6; do
    calculate '%5d to %5d %16.1f %16.1f %12d' "($part - 1) * $duration / 6" "$part * $duration / 6" \
        "$(sixth $part 2 | median) / 1e3" "$(sixth $part 2 | sort -n | tail -n 1) / 1e3" \
        "$(sixth $part 3 | median)"
done

echo "Samples in the last two intervals, and those that name code which was made on the way:"
flamewalk export ./*.zst --format folded -o - | awk -F ';' '
    { count = $NF; sub(/.* /, "", count); name = $1 ~ /^brief/ ? "brief" : $1; all[name] += count }
    /made[0-9]|GuestX|;plain;/ { named[name] += count }
    END { for (name in named) printf "  %-10s %6d %6d\n", name, all[name], named[name] }' | sort
for column in 2 3; do
    ((10 * $(sixth 6 $column | median) <= 11 * $(sixth 3 $column | median)))
done
