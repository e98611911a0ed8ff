// The riscv64 decoder, and the processor's register numbers.
#pragma once

#include "arch.h"

// The registers that have a role. DWARF numbers them as instructions do.
enum {
    ZERO = 0,
    RA = 1,
    SP = 2,
    T1 = 6,
    S0 = 8, // the frame pointer
    S1 = 9,
    A0 = 10,
    A7 = 17,
    T3 = 28
};

#define NOP 0x00000013
#define ECALL 0x00000073

// The instruction that starts `code`, or 0, which is none, if it is cut short. A compressed one has
// only the low half.
static inline uint32_t first_instruction(const uint8_t *code, size_t size)
{
    uint32_t word = 0;
    size_t length = size && (code[0] & 3) == 3 ? 4 : 2;
    if (size >= length)
        memcpy(&word, code, length);
    return word;
}

static inline size_t instruction_size(uint32_t word)
{
    return (word & 3) == 3 ? 4 : 2;
}

bool unwind_riscv64_decode(const uint8_t *code, size_t size, uint64_t address,
                           struct unwind_instruction *instruction);
