// The x86-64 decoder, and the processor's register numbers.
#pragma once

#include "arch.h"

// DWARF's numbers for the x86-64 registers.
enum {
    RAX,
    RDX,
    RCX,
    RBX,
    RSI,
    RDI,
    RBP,
    RSP,
    R8,
    R9,
    R10,
    R11,
    R12,
    R13,
    R14,
    R15,
    RIP
};

bool unwind_x86_decode(const uint8_t *code, size_t size, uint64_t address,
                       struct unwind_instruction *instruction);
