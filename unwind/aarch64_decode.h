// The aarch64 decoder, and the processor's register numbers.
#pragma once

#include "arch.h"

// The registers that have a role. DWARF numbers them as instructions do.
enum {
    X8 = 8,
    X16 = 16,
    X17 = 17,
    X29 = 29,
    X30 = 30,
    SP = 31
};

enum {
    INSTRUCTION_SIZE = 4
};

#define NOP 0xd503201f

// The instruction with that index, or 0, which is none, if `code` is too short.
static inline uint32_t instruction_at(const uint8_t *code, size_t size, size_t index)
{
    uint32_t word = 0;
    if (index < size / INSTRUCTION_SIZE)
        memcpy(&word, code + index * INSTRUCTION_SIZE, sizeof word);
    return word;
}

bool unwind_aarch64_decode(const uint8_t *code, size_t size, uint64_t address,
                           struct unwind_instruction *instruction);
