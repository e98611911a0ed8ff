// Machine code as text, one instruction at a time. Zydis decodes x86, and Capstone the others.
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

    // Null if the library was not built in or cannot be loaded. Fails on an unknown instruction.
    bool (*decode)(const uint8_t *bytes, size_t size, uint64_t address,
                   struct instruction *instruction);
    bool (*load)(void); // null unless the library is loaded at run time
};

// Goes by `machine` unless that is 0. Loads the library, so it is for one thread only.
const struct disassembler *disassembler_find(const char *architecture, int machine,
                                             struct error *error);
