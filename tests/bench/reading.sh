#!/usr/bin/env bash
# How the reading commands' time and memory grow with ten times the input. Every sample has a stack
# of its own, 10 frames of which it shares with no other. The stacks are 26 frames deep in the
# smaller file and 29 in the larger.
example=$PWD/objects/tests/page/example
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

if [[ ! -x /usr/bin/time ]]; then
    echo "skipped: needs GNU time"
    exit
fi
"$example" large small.zst 200000
"$example" large large.zst 2000000

# cost RUNS INPUT WORD...: prints the mean CPU seconds, and MiB. The word FILE stands for the input.
cost() {
    local runs=$1 input=$2
    shift 2
    for _ in $(seq "$runs"); do
        /usr/bin/time -f '%U %S %M' flamewalk "${@/#FILE/$input}" 2>&1 >/dev/null | tail -n 1
    done | awk '{ time += $1 + $2 } END { print time / NR, $3 / 1024 }'
}

calculate 'The larger file is %.1f times the size of the smaller.' \
    "$(stat -c %s large.zst) / $(stat -c %s small.zst)"
printf '%-44s %17s %19s %13s\n' '' '200,000 samples' '2,000,000 samples' 'ratios'
while read -ra words; do
    # Both sizes run for about as long and around the same moment, since a machine's speed drifts.
    read -r before _ < <(cost 5 small.zst "${words[@]}")
    read -r large_time large_memory < <(cost 1 large.zst "${words[@]}")
    read -r after small_memory < <(cost 5 small.zst "${words[@]}")
    small_time="(($before + $after) / 2)"
    printf '%-44s ' "${words[*]}"
    calculate '%6.2f s %4d MiB %8.2f s %4d MiB %6.1f %6.1f' "$small_time" "$small_memory" \
        "$large_time" "$large_memory" "$large_time / $small_time" "$large_memory / $small_memory"
done <<'END'
report FILE
report FILE --callers module_1::function_1001
diff FILE FILE
export FILE --format html -o -
export FILE --format pprof -o -
export FILE --format speedscope -o -
export FILE --format firefox -o -
END
