#!/usr/bin/env bash
# seeds.sh DIRECTORY: fills it with a small, sound input of each kind that flamewalk reads. Every
# fuzz target gets all of them.
set -euo pipefail
tests=$(cd "$(dirname "$0")/.." && pwd)
rm -rf "$1"
mkdir -p "$1"
cd "$1"

# integers WIDTH NUMBER...: little-endian, of WIDTH bytes each.
integers() {
    local number i
    for number in "${@:2}"; do
        for ((i = 0; i < $1; i++)); do
            printf '%b' "\\x$(printf %02x $((number >> 8 * i & 255)))"
        done
    done
}

cp "$tests"/recordings/*.zst "$tests/workloads/two_threads.perf.txt" .
zstd -dcq version-1.zst >folded
gzip -n <folded >folded.gz
printf 'app;main;f_[i];g_[j] 3 5\napp;[truncated];h_[k];[sleeping] 2 0\n' >differential

# The records of a recording's first block, whose zstd frame starts 28 bytes after its signature.
offset=$(LC_ALL=C grep -obUa flamewlk version-1.zst | awk -F : 'NR == 1 { print $1 }')
size=$(od -An -tu4 -j $((offset - 4)) -N 4 version-1.zst)
head -c $((offset + size)) version-1.zst | tail -c +$((offset + 29)) | zstd -dcq >records

gcc -O2 -g -D_GNU_SOURCE -ffile-prefix-map="$tests"= -fdebug-prefix-map="$PWD"= \
    "$tests/workloads/inlines.c" -o elf
printf '%s' _ZN4shop6WidgetIiE3runEv >cpp-name
printf '%s' _RNvCs1234_7inlines5drive >rust-name

# The first byte is the size of the pieces that the reader gets.
printf '\n1000 40 first\n0x1020 0x40 JS:*second a.js:1\r\n1000 8 half' >perf-map
{
    integers 1 7
    integers 4 2 53 && integers 8 1 0x1000 1 0x1000 && integers 4 12 0 && printf 'a.js\0'
    integers 4 0 62 && integers 8 2 0 0x1000 0x1000 4 0 && printf 'f\0\x55\x90\x5d\xc3'
    integers 4 1 64 && integers 8 3 0 0x2000 0x1000 0x2000 4 0
} >jitdump

# A sample with a call chain, and an executable mapping, each after the event's attributes.
{
    integers 4 0x10027 127 9 $((72 << 16))
    integers 8 1 $((7 << 32 | 7)) 1000 4 -128 -4096 -512 0x401000
} >perf-sample
{
    integers 4 0x10027 127 10 $((104 << 16)) 7 7
    integers 8 0x400000 0x1000 0 8 42 0 && integers 4 5 2 && printf '/bin/sh\0'
    integers 8 $((7 << 32 | 7)) 1000 1
} >perf-mapping

# After a byte of choices: a function that makes a frame, calls, and returns.
integers 1 1 0x55 0x48 0x83 0xec 0x10 0xe8 0 0 0 0 0x48 0x83 0xc4 0x10 0x5d 0xc3 >x86-64-code
{ integers 1 5 && integers 4 0xa9bf7bfd 0x910003fd 0x94000000 0xa8c17bfd 0xd65f03c0; } >aarch64-code
{ integers 1 17 && integers 2 0x1141 0xe406 0xe022 0x0800 0x00ef 0 0x60a2 0x6402 0x0141 0x8082; } >riscv64-code

# The CFA of a PLT entry: rsp + 8 + (((rip & 15) >= 11) << 3).
integers 1 0x77 8 0x80 0 0x3f 0x1a 0x3b 0x2a 0x33 0x24 0x22 >dwarf-expression
