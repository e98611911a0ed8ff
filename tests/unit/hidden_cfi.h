// Judges the code reader by a real library: it sees only the machine code, and the library's
// call-frame information has the answers.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// From Debian's libc6-arm64-cross and libc6-riscv64-cross.
#define AARCH64_LIBC "/usr/aarch64-linux-gnu/lib/libc.so.6"
#define RISCV64_LIBC "/usr/riscv64-linux-gnu/lib/libc.so.6"

struct verdicts {
    size_t right, wrong, declined;
    size_t unjudged; // the two answers start from registers whose distance is not known
};

struct hidden_cfi_trial {
    const char *library; // as dlopen takes it, or the path of one for any processor
    bool knows_extents;  // as with a symbol table or a JIT's map
    size_t stride;       // tries every so many instructions
    bool shows_misses;   // on standard output

    struct verdicts instructions, return_addresses;
};

// Fails if the library is not installed.
bool hidden_cfi_run(struct hidden_cfi_trial *trial);

// Of all that were tried.
double verdicts_percent(const struct verdicts *verdicts, size_t count);
