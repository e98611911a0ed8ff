#!/usr/bin/env bash
# each_version PROGRAM: prints the system's PROGRAM, and then each $RUNTIMES/NAME/bin/PROGRAM whose
# NAME is a version of it: python3.13 for python3, java21 for java and javac. tests/run puts this on
# the PATH of all tests.
set -eu
program=$1

# The distribution's comes before a version manager's. If there is none, the bare name makes a loop
# over the versions fail, where an empty list would let it pass.
PATH=/usr/bin:$PATH command -v "$program" || echo "$program"

[[ ${RUNTIMES-} ]] || exit 0
for directory in "$RUNTIMES"/*; do
    name=${directory##*/}
    if [[ $program == "${name%%[0-9]*}"* && -x $directory/bin/$program ]]; then
        echo "$directory/bin/$program"
    fi
done
