#!/usr/bin/env bash
# What profiling one compile costs with flamewalk and with perf, in turn; medians of five.
#
# perf takes its cheapest way to named DWARF stacks: 8 KiB of stack, no inlined calls, no picture.
# flamewalk runs with its defaults, and writes the flame graph too. samply walks the samples of the
# same perf.data, and is charged for perf's recording of them. It finds names only when viewed.
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"
command -v perf >/dev/null || { echo "skipped: perf is not installed" && exit; }

TIMEFORMAT='%U + %S'
cat >target <<END
TIMEFORMAT='$TIMEFORMAT'
{ time $COMPILE; } 2>target.cpu
echo \$EPOCHREALTIME >target.end
END

# measure NAME FILE COMMAND
measure() {
    local cpu
    cpu=$({ time eval "$3" >/dev/null 2>&1; } 2>&1)
    calculate %f "$EPOCHREALTIME - $(cat target.end)" >>"$1.wait"
    calculate %f "$cpu - ($(cat target.cpu))" >>"$1.cpu"
    calculate %f "$(stat -c %s "$2") / 1e6" >>"$1.size"
}

# measure_reader NAME COMMAND FILE: adds a reader of perf.data to the last recording's figures.
measure_reader() {
    local cpu began=$EPOCHREALTIME
    cpu=$({ time eval "$2" >/dev/null 2>&1; } 2>&1)
    calculate %f "$EPOCHREALTIME - $began + $(tail -n 1 recording.wait)" >>"$1.wait"
    calculate %f "$cpu + $(tail -n 1 recording.cpu)" >>"$1.cpu"
    calculate %f "$(stat -c %s "$3") / 1e6" >>"$1.size"
}

PERF='perf record -q -N -e cpu-clock'
SAMPLY='samply import --save-only -o samply.json.gz perf.data'
for _ in 1 2 3 4 5; do
    measure recording perf.data "$PERF -F 999 --call-graph dwarf -- bash target"
    measure_reader perf 'perf script --no-inline' perf.data
    if command -v samply >/dev/null; then
        measure_reader samply "HOME=$PWD $SAMPLY" samply.json.gz
    fi
    measure ours flamewalk.zst 'flamewalk record -- bash target'
done

row() {
    calculate "%-36s %9.3f %9.3f   %.3f" "\"$1\"" "$2" "$3" "($2) / ($3)"
}

# beside NAME
beside() {
    printf '%-36s %9s %9s   %s\n' '' flamewalk "$1" ratio
    row 'Profiler CPU, s' "$(median <ours.cpu)" "$(median <"$1.cpu")"
    row "Wait after the target's exit, s" "$(median <ours.wait)" "$(median <"$1.wait")"
    row 'File, MB' "$(median <ours.size)" "$(median <"$1.size")"
}
if [ -e samply.cpu ]; then
    beside samply
else
    echo "samply skipped: it is not installed"
fi
beside perf

gcc -O2 "$TESTS/workloads/gaps.c" -o gaps
for size in 8192 65528; do
    for _ in 1 2 3 4 5; do
        flamewalk record -q -F 4000 --stack-size $size -o out.zst -- ./gaps >>"ours.$size"
        $PERF -F 4000 -m 4M --call-graph dwarf,$size -o /dev/null -- ./gaps >>"perf.$size"
    done
    row "One sample of $size bytes, us" "$(median <ours.$size) / 1e3" "$(median <perf.$size) / 1e3"
done

gcc -O2 -D_GNU_SOURCE -pthread "$TESTS/workloads/waiting.c" -o waiting
for _ in 1 2 3 4 5; do
    flamewalk record -q -o out.zst -- taskset -c 0 ./waiting ping-pong >>ours.trips
    $PERF -F 999 --call-graph dwarf -o /dev/null -- taskset -c 0 ./waiting ping-pong >>perf.trips
done
row "Two threads' round trip, us" "1e6 / $(median <ours.trips)" "1e6 / $(median <perf.trips)"

for _ in 1 2 3 4 5; do
    flamewalk record -q --wall -o out.zst -- taskset -c 0 ./waiting ping-pong >>ours.wall
    $PERF -F 999 --switch-events -m 8M -o /dev/null -- taskset -c 0 ./waiting ping-pong >>perf.wall
done
row "The same with switches, us" "1e6 / $(median <ours.wall)" "1e6 / $(median <perf.wall)"
