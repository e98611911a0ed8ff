#!/usr/bin/env bash
# What naming generated code from memory costs, and how much of it gets a name: LLVM through lli,
# code that is replaced every 3 ms, and oneDNN. The same runs without flamewalk are the measure.
# shellcheck source=tests/bench.sh
. "$(dirname "$0")/../bench.sh"

workloads=$TESTS/workloads
clang -O2 -g -c -emit-llvm -DTURNS=15000 "$workloads/jitted.c" -o jitted.bc
gcc -O2 -D_GNU_SOURCE "$workloads/gdb_jit.c" -o gdb_jit
for name in port star; do
    gcc -O2 -g -c -DNAME=$name "$workloads/jitted.c" -o $name.o
done
g++ -O1 "$workloads/onednn.cpp" -o onednn -ldnnl
export OMP_NUM_THREADS=1

# cpu FILE: what /usr/bin/time wrote there.
cpu() {
    awk 'END { print $1 + $2 }' "$1"
}

# measure TITLE COMMAND...: leaves the command's CPU time in ./inner.
measure() {
    /usr/bin/time -f '%U %S' -o outer flamewalk record -o out.folded -- \
        /usr/bin/time -f '%U %S' -o inner "${@:2}" >/dev/null 2>log
    calculate "$1: our CPU time is %.1f%% of its own; %.1f%% of the samples in its code are named" \
        "100 * ($(cpu outer) / $(cpu inner) - 1)" \
        "$(awk '/_\[j\]/ { all += $NF } /\[jit\]/ { lost += $NF }
            END { print 100 * (1 - lost / all) }' out.folded)"
}

measure 'replaced every 3 ms' ./gdb_jit port.o star.o 3 4000
measure 'oneDNN' ./onednn 2000 3000
measure 'oneDNN, replaced every 10 ms' ./onednn 10 4000
for _ in 1 2 3 4 5; do
    /usr/bin/time -f '%U %S' -o alone lli jitted.bc
    measure lli lli jitted.bc >line
    calculate %.3f "$(cpu inner) / $(cpu alone)"
done | median | sed 's/.*/lli: it takes & times the CPU time/'
cat line
