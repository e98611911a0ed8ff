#!/usr/bin/env bash
# A part of CPython's own test suite, alone, under flamewalk and under py-spy at the same rate.
# It needs Debian's libpython3.11-testsuite.
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

python=/usr/bin/python3
program=(unittest -q test.test_argparse test.test_statistics.TestMean test.test_difflib test.test_fractions)
if ! "$python" -c 'import test.test_argparse' 2>/dev/null; then
    echo "skipped: CPython's test suite is not installed"
    exit 0
fi

# timed NAME [PROFILER...]: adds the time that the tests themselves report to the file NAME.
timed() {
    "${@:2}" "$python" -m "${program[@]}" >output 2>log || true
    sed -n 's/^Ran .* tests in \(.*\)s$/\1/p' log >>"$1"
}

for _ in $(seq "${ROUNDS:-9}"); do
    timed alone
    if command -v py-spy >/dev/null; then
        timed py-spy py-spy record -r 970 -f raw -o spy.folded --
        timed py-spy-nonblocking py-spy record -r 970 --nonblocking -f raw -o spy.folded --
    fi
    timed flamewalk.times flamewalk record -o out.folded --
done

for name in flamewalk.times py-spy py-spy-nonblocking; do
    [[ -s $name ]] || continue
    calculate "${name%.times}: %.3f times as long as alone" \
        "$(paste "$name" alone | awk '{ print $1 / $2 }' | median)"
done
quality
awk '/_PyEval_EvalFrameDefault/ { all += $NF; if (/py::/) read += $NF }
    END { printf "%.2f%% of %d samples in the interpreter have Python frames\n", 100 * read / all, all }' out.folded
"$python" "$TESTS/workloads/python_calls.py" out.folded "${program[@]}" 2>/dev/null
