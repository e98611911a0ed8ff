// A machine instruction, reduced to what it does to the general registers, the stack and the flow
// of control. Each architecture decodes to this, and the code reader knows nothing else.
#pragma once

#include "unwind.h"

#define UNWIND_MAX_INSTRUCTION_SIZE 15

// As the base of an operand: zero. And a register that no processor has, for use between effects.
#define UNWIND_NO_REGISTER UINT8_MAX
#define UNWIND_SCRATCH UNWIND_MAX_REGISTERS

struct unwind_operand {
    enum {
        UNWIND_OPERAND_UNKNOWN,
        UNWIND_OPERAND_VALUE,  // base + offset; as a destination, the register `base`
        UNWIND_OPERAND_MEMORY, // the word at base + offset
    } kind;
    uint8_t base;
    int64_t offset;
};

struct unwind_effect {
    uint8_t operation; // 0 to assign `source`; or DW_OP_plus, DW_OP_minus or DW_OP_and to apply it
    struct unwind_operand destination, source;
};

enum unwind_flow {
    UNWIND_FLOW_NEXT,
    UNWIND_FLOW_PADDING,     // goes on, but is mostly found between functions or at their start
    UNWIND_FLOW_COMPARE,     // of the two registers in `compared`
    UNWIND_FLOW_SYSTEM_CALL, // whose number is `target`
    UNWIND_FLOW_CALL,
    UNWIND_FLOW_BRANCH,
    UNWIND_FLOW_BRANCH_IF_EQUAL,
    UNWIND_FLOW_BRANCH_IF_UNEQUAL,
    UNWIND_FLOW_JUMP,
    UNWIND_FLOW_SWITCH,    // a jump through a table of the function's own
    UNWIND_FLOW_TAIL_CALL, // a jump through a linker's table, which always goes to a function
    UNWIND_FLOW_RETURN,
    UNWIND_FLOW_DISPATCH,   // to an interpreter's next step; described as the return from its frame
    UNWIND_FLOW_TRACE_EXIT, // from a trace to its interpreter, without undoing its own frame
    UNWIND_FLOW_STOP,       // traps, or goes where the code reader cannot follow
};

struct unwind_instruction {
    uint8_t size;
    enum unwind_flow flow;
    struct unwind_operand target; // evaluated before the effects
    uint8_t compared[2];
    bool compares_itself; // a branch that goes by `compared`, and not by an earlier comparison

    size_t effect_count;
    struct unwind_effect effects[3]; // one after the other
    uint32_t clobbered;              // registers that then have unknown values
};

// ---- For decoders ----

static const struct unwind_operand unwind_unknown_operand = {UNWIND_OPERAND_UNKNOWN, 0, 0};

static inline struct unwind_operand unwind_operand_value(uint8_t base, int64_t offset)
{
    return (struct unwind_operand){UNWIND_OPERAND_VALUE, base, offset};
}

static inline struct unwind_operand unwind_operand_memory(uint8_t base, int64_t offset)
{
    return (struct unwind_operand){UNWIND_OPERAND_MEMORY, base, offset};
}

static inline void unwind_add_effect(struct unwind_instruction *instruction,
                                     struct unwind_operand destination, uint8_t operation,
                                     struct unwind_operand source)
{
    instruction->effects[instruction->effect_count++] =
        (struct unwind_effect){operation, destination, source};
}
