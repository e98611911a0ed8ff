#!/usr/bin/env bash
# How the reading commands' time and memory grow with ten times the input. Every sample has a stack
# of its own, about 27 frames deep, 10 of which it shares with no other.
example=$PWD/objects/tests/page/example
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

if [[ ! -x /usr/bin/time ]]; then
    echo "skipped: needs GNU time"
    exit
fi
"$example" large small.zst 200000
"$example" large large.zst 2000000

# Prints CPU seconds and MiB. The word FILE stands for the input.
cost() {
    local input=$1
    shift
    /usr/bin/time -f '%U %S %M' -o cost flamewalk "${@/#FILE/$input}" >/dev/null
    awk '{ print $1 + $2, $3 / 1024 }' cost
}

calculate 'The larger file is %.1f times the size of the smaller.' \
    "$(stat -c %s large.zst) / $(stat -c %s small.zst)"
printf '%-44s %17s %19s %13s\n' '' '200,000 samples' '2,000,000 samples' 'ratios'
while read -ra words; do
    read -r small_time small_memory < <(cost small.zst "${words[@]}")
    read -r large_time large_memory < <(cost large.zst "${words[@]}")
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
