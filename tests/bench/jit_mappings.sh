#!/usr/bin/env bash
# Records a program that makes, lists and calls 30,000 functions, each in a mapping of its own.
# Fails if a sample is lost or left without a name.
set -eu

flamewalk=$PWD/flamewalk
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
gcc -O2 -D_GNU_SOURCE "$(dirname "$0")/../workloads/publisher.c" -o "$work/publisher"
cd "$work"

TIMEFORMAT='%R s, of which %U s user and %S s system'
echo -n 'alone:    '
time ./publisher scatter 30000
echo -n 'recorded: '
time "$flamewalk" record -o stacks.folded -- ./publisher scatter 30000 2>log
grep 'lost' log
grep -q 'no samples lost' log
grep -q ';main;.*scatter;scattered_' stacks.folded
! grep -m 1 '\[jit\]' stacks.folded
