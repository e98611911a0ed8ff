# shellcheck shell=bash
# What configure and quickstart say on systems that this is not. tests/systems/run builds on some.

# quickstart_with MANAGER: on a system that has that package manager, and no compiler.
quickstart_with() {
    local program
    rm -rf bin source
    mkdir -p bin source/tools
    cp "$TESTS/../configure" source
    cp -r "$TESTS"/../tools/{quickstart,package} source/tools
    for program in awk dirname head mkdir mktemp rm sed; do
        ln -s "$(command -v $program)" bin
    done
    printf '#!/bin/sh\necho >"%s/installed"\n' "$PWD" >"bin/$1"
    chmod +x "bin/$1"
    expect_status 1 env -u CC PATH="$PWD/bin" source/tools/quickstart
    [[ ! -e installed ]] || fail "it ran $1"
}

test_quickstart_prints_what_it_cannot_run() {
    quickstart_with dnf
    expect_text log '^  fix: dnf install gcc$'
    expect_text log '^  dnf install gcc make glibc-devel .* elfutils-devel .* scdoc$'
    quickstart_with apk
    expect_text log '^  apk add gcc make musl-dev linux-headers argp-standalone bsd-compat-headers elfutils-dev zstd-dev '
    quickstart_with pacman
    expect_text log '^  pacman -S --needed gcc make glibc linux-api-headers libelf zstd '
}

test_configure_names_the_missing_library() {
    echo '#error not here' >zstd.h
    expect_status 1 env -u CC "$TESTS/../configure" CPPFLAGS=-I.
    expect_text log '^configure: cannot find zstd '
    expect_text log '^  fix: .*zstd'
    [[ ! -e Makefile ]] || fail "it wrote a Makefile"
}
