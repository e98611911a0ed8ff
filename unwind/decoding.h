// What the decoders of processors with 32-bit instructions share: reading fields, and describing
// effects. In an operand, UNWIND_NO_REGISTER is the register that reads as zero and ignores writes.
#pragma once

#include "instruction.h"

static inline bool matches(uint32_t word, uint32_t mask, uint32_t pattern)
{
    return (word & mask) == pattern;
}

static inline uint32_t field(uint32_t word, unsigned lowest, unsigned width)
{
    return word >> lowest & ((1U << width) - 1);
}

static inline int64_t signed_field(uint32_t word, unsigned lowest, unsigned width)
{
    int64_t sign = INT64_C(1) << (width - 1);
    return (field(word, lowest, width) ^ sign) - sign;
}

static inline struct unwind_operand constant(uint64_t number)
{
    return unwind_operand_value(UNWIND_NO_REGISTER, (int64_t)number);
}

static inline void clobber(struct unwind_instruction *instruction, struct unwind_operand operand)
{
    if (operand.base != UNWIND_NO_REGISTER)
        instruction->clobbered |= 1U << operand.base;
}

static inline void assign(struct unwind_instruction *instruction, struct unwind_operand destination,
                          struct unwind_operand source)
{
    if (destination.base != UNWIND_NO_REGISTER)
        unwind_add_effect(instruction, destination, 0, source);
}

static inline void calculate(struct unwind_instruction *instruction,
                             struct unwind_operand destination, struct unwind_operand left,
                             uint8_t operation, struct unwind_operand right)
{
    if (destination.base == UNWIND_NO_REGISTER)
        return;
    if (destination.base == left.base) {
        unwind_add_effect(instruction, destination, operation, right);
        return;
    }
    struct unwind_operand scratch = unwind_operand_value(UNWIND_SCRATCH, 0);
    assign(instruction, scratch, left);
    unwind_add_effect(instruction, scratch, operation, right);
    assign(instruction, destination, scratch);
}
