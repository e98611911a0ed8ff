#!/usr/bin/env bash
# Prints what recording javac costs, how its heaviest methods compare with JFR's, and how far
# DebugNonSafepoints moves self time in a loop over a HashMap.
# Usage: hotspot.sh [TIMES JAVAC-ARGUMENT...]
set -eu

flamewalk=$PWD/flamewalk
workloads=$(cd "$(dirname "$0")/../workloads" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
javac -d . "$workloads"/{Compile,Frames}.java
(($#)) || set -- 60 -nowarn -d classes "$workloads/Frames.java"
program=(Compile "$@")
timed=(/usr/bin/time -f '%U %S' -o)

# Java 25 has a sampler that goes by CPU time. The older one goes by the clock, and takes only
# samples that end in Java code.
event=jdk.CPUTimeSample
settings="$event#enabled=true,$event#throttle=2ms"
if [[ $(jfr metadata) != *"$event"* ]]; then
    event=jdk.ExecutionSample
    settings="$event#period=2ms"
fi

# From folded text, the stacks that JFR samples too, without the frames that it hides.
java_stacks() {
    awk -v event=$event 'event ~ /CPU/ || /\)_\[[ij]\] [0-9]+$/ {
        count = $NF; stack = ""
        for (i = split($0, frames, ";"); i; i--)
            if (sub(/^[^ ]+ /, "", frames[i]) && sub(/\(.*\)_\[[ij]\].*/, "", frames[i]) &&
                frames[i] !~ /\$\$Lambda|^java\.lang\.invoke\./)
                stack = stack " " frames[i]
        print count stack
    }' "$1"
}

jfr_stacks() {
    jfr print --events $event --stack-depth 2048 "$1" | awk '
        /stackTrace = \[/ { stack = 1; next }
        stack && /^ *\]/ { print stack; stack = "" }
        stack { sub(/\(.*/, "", $1); stack = stack " " $1 }'
}

# shares total|self: from "COUNT LEAF ... ROOT" to "METHOD PERCENT", heaviest first.
shares() {
    awk -v kind="$1" '{
        all += $1
        for (i = 2; i <= (kind == "self" ? 2 : NF); i++)
            if (seen[$i] != NR) { seen[$i] = NR; sum[$i] += $1 }
    } END { for (name in sum) print name, 100 * sum[name] / all }' | sort -k 2,2gr
}

# The share of self time that would have to move to turn one run into the other.
moved() {
    awk '{ difference[$1] += FILENAME == ARGV[1] ? $2 : -$2 }
        END { for (name in difference) if (difference[name] > 0) sum += difference[name]
              printf "%.1f%%\n", sum }' "$1.self" "$2.self"
}

record() {
    "${timed[@]}" "$1.both" "$flamewalk" record -o "$1.folded" -- \
        "${timed[@]}" "$1.time" java "${@:2}" "${program[@]}" >/dev/null 2>"$1.log"
    java_stacks "$1.folded" | shares self >"$1.self"
}

"${timed[@]}" alone.time java "${program[@]}"
record first
grep 'stacks complete' first.log
cat alone.time first.time first.both | awk '{ cpu[NR] = $1 + $2 } END {
    printf "CPU time recorded / alone: %.3f\n", cpu[2] / cpu[1]
    printf "flamewalk / its target:    %.3f\n", (cpu[3] - cpu[2]) / cpu[2] }'

record flight -XX:FlightRecorderOptions:stackdepth=2048 \
    "-XX:StartFlightRecording:filename=flight.jfr,$settings"
jfr_stacks flight.jfr | grep ' Compile\.main' | shares total >flight.theirs
java_stacks flight.folded | grep ' Compile\.main' | shares total | head -n 20 |
    awk 'NR == FNR { theirs[$1] = $2; next }
        { printf "%5.1f%%  JFR %5.1f%%  %s\n", $2, theirs[$1], $1 }' flight.theirs -

# javac spreads its self time too thinly for a short run to compare.
program=(Frames 3000 library)
record plain
record again
record exact -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints
echo "self time that moves between two default runs: $(moved plain again)"
echo "and with DebugNonSafepoints:                   $(moved plain exact)"
