// Machine code as text, one instruction at a time. The only file in symbol/ that knows Zydis or
// Capstone.
#pragma once

#include <stdint.h>

#include "base/error.h"

struct instruction {
    uint8_t size;
    bool falls_through; // the next instruction may run after it
    bool is_call;
    uint64_t target; // of a direct jump or call, or 0
    char text[128];
};

struct disassembler {
    const char *architecture; // as a recording names it
    int machine;              // as an ELF file does
    const char *objdump_name;
    const char *library, *package; // what decodes it, and Debian's name for that

    // Null in a build without the library. Fails if the bytes are no instruction that it knows.
    bool (*decode)(const uint8_t *bytes, size_t size, uint64_t address,
                   struct instruction *instruction);
};

// Goes by `machine` unless that is 0.
const struct disassembler *disassembler_find(const char *architecture, int machine,
                                             struct error *error);
