// A rule: how to get a caller's registers from those of the frame at one address.
//
// Call-frame information, machine code and the frame pointer all end up in this one form. A rule
// holds no pointers, so equal rules are equal bytes.
#pragma once

#include <string.h>

#include "unwind.h"

#define UNWIND_MAX_OPERATIONS 48

// As the base of a location: the canonical frame address, which the rule itself defines. It is
// normally the stack pointer from before the call.
#define UNWIND_CFA UNWIND_MAX_REGISTERS

enum unwind_kind {
    UNWIND_LOST,
    UNWIND_VALUE,      // base + offset
    UNWIND_SAVED,      // the word at base + offset
    UNWIND_EXPRESSION, // the result of `base` operations, from number `offset` on
};

struct unwind_location {
    uint16_t kind;
    uint16_t base; // a register, or UNWIND_CFA
    int32_t offset;
};

// A DWARF operation, with all constants as DW_OP_constu and all registers as DW_OP_bregx. A
// branch's operand is the index of its target in the expression.
struct unwind_operation {
    uint32_t code;
    uint32_t base;
    uint64_t operand;
};

struct unwind_rule {
    struct unwind_location cfa;
    struct unwind_location return_address; // lost in the outermost frame
    struct unwind_location registers[UNWIND_MAX_REGISTERS];
    uint16_t is_signal_frame;   // the "caller" was interrupted, and made no call
    uint16_t is_sp_lower_bound; // the caller's stack pointer may be further up than the rule says
    uint32_t operation_count;
    struct unwind_operation operations[UNWIND_MAX_OPERATIONS];
};

// One frame's registers.
struct unwind_registers {
    uint64_t pc;
    uint64_t known;                            // a mask of `values`
    uint64_t values[UNWIND_MAX_REGISTERS + 1]; // the last is the CFA, while a rule is applied
};

// The piece of the stack that a walk is in, and all of them if there are more.
struct unwind_stack {
    const uint8_t *bytes;
    uint64_t start, size;
    const struct unwind_piece *pieces;
    size_t piece_count;
};

// The piece that holds a word at `address`, or null.
static inline const struct unwind_piece *unwind_stack_find(const struct unwind_stack *stack,
                                                           uint64_t address)
{
    size_t low = 0, high = stack->piece_count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(stack->pieces[middle].start <= address ? &low : &high) = middle;
    }
    const struct unwind_piece *piece = high ? &stack->pieces[low] : NULL;
    return piece && address - piece->start < piece->size &&
                   piece->size - (address - piece->start) >= sizeof address
               ? piece
               : NULL;
}

enum unwind_status {
    UNWIND_OK,
    UNWIND_UNKNOWN,      // needs a lost register, or an operation that is not supported
    UNWIND_PAST_STACK,   // needs a word above the copy
    UNWIND_BEFORE_STACK, // needs a word below the copy, or too far above it to be on this stack
};

static inline enum unwind_status unwind_stack_read(const struct unwind_stack *stack,
                                                   uint64_t address, uint64_t *word)
{
    const uint64_t largest_stack = UINT64_C(1) << 30;
    uint64_t offset = address - stack->start;
    if (offset < largest_stack && offset + sizeof *word <= stack->size) {
        memcpy(word, stack->bytes + offset, sizeof *word);
        return UNWIND_OK;
    }
    const struct unwind_piece *piece = unwind_stack_find(stack, address);
    if (!piece)
        return offset < largest_stack ? UNWIND_PAST_STACK : UNWIND_BEFORE_STACK;
    memcpy(word, piece->bytes + (address - piece->start), sizeof *word);
    return UNWIND_OK;
}

// The bytes in use. A rule in a pool has no more than these.
static inline size_t unwind_rule_size(const struct unwind_rule *rule)
{
    return offsetof(struct unwind_rule, operations) +
           rule->operation_count * sizeof(struct unwind_operation);
}
