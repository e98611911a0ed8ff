#!/usr/bin/env bash
# Checks that includes follow the table in doc/architecture.md. Run it from the top of the source.
set -eu

# part_of PATH: sets `part`.
part_of() {
    [[ $1 =~ ^(profiler/)?([a-z]+)/ ]]
    part=${BASH_REMATCH[2]}
}

declare -A allowed
while IFS='|' read -r _ part others _; do
    allowed[${part// /}]="$part $others"
done < <(sed -n '/^| Part | May include/,/^$/p' doc/architecture.md | grep '^| [a-z]')

status=0
while IFS=: read -r file line header; do
    [[ ! -e ${file%/*}/$header || $header == ../* ]] || continue
    [[ -e $header ]] || header=profiler/$header
    part_of "$file" && from=$part
    part_of "$header" && to=$part
    # Each library has one public header.
    if [[ ${allowed[$from]} != *" $to "* || ($to =~ unwind|jitmap && $header != "$to/$to.h") ]]; then
        echo "$file:$line: $from may not include $header"
        status=1
    fi
done < <(grep -rn --include='*.[ch]' '^#include "' tools profiler unwind jitmap |
    sed -E 's/#include "([^"]*)".*/\1/')
exit $status
