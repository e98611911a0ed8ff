#!/usr/bin/env bash
# Checks that includes follow the table in doc/architecture.md, and form no circle between modules
# (X.c and X.h count as one). Run it from the top of the source.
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
edges=()
while IFS=: read -r file line header; do
    if [[ -e ${file%/*}/$header && $header != ../* ]]; then
        edges+=("${file%.?} ${file%/*}/${header%.?}")
        continue
    fi
    [[ -e $header ]] || header=profiler/$header
    edges+=("${file%.?} ${header%.?}")
    part_of "$file" && from=$part
    part_of "$header" && to=$part
    # Each library has one public header.
    if [[ ${allowed[$from]} != *" $to "* || ($to =~ unwind|jitmap && $header != "$to/$to.h") ]]; then
        echo "$file:$line: $from may not include $header"
        status=1
    fi
done < <(grep -rn --include='*.[ch]' '^#include "' tools profiler unwind jitmap |
    sed -E 's/#include "([^"]*)".*/\1/')

# tsort names the modules of each circle that it finds.
printf '%s\n' "${edges[@]}" | tsort >/dev/null || status=1
exit $status
