// Everything that the unwinder needs to know about a processor, as one table for each.
#pragma once

#include "instruction.h"
#include "rule.h"

// How much code before a return address `call_before` looks at.
#define UNWIND_CALL_SIZE 8

// How much code around one `ends_go_stack` looks at.
#define UNWIND_GO_BEFORE 64
#define UNWIND_GO_AFTER 8

#define UNWIND_NORETURN_CALLS 3 // rt_sigreturn, exit and exit_group

enum unwind_call {
    UNWIND_CALL_NONE,
    UNWIND_CALL_DIRECT,
    UNWIND_CALL_INDIRECT,
};

struct unwind_arch {
    int machine;
    bool has_only_chains; // only the kernel's frame-pointer chain can be walked

    // Registers go by their DWARF numbers, and a mask has one bit for each.
    uint8_t register_count;
    uint8_t sp, fp, pc;
    uint8_t link;       // where a call leaves its return address; UNWIND_NO_REGISTER for the stack
    uint32_t preserved; // across a call
    uint8_t stack_alignment; // at a call

    // A frame record is the caller's frame pointer, and above it the return address.
    int8_t record_offset;   // from the frame pointer to the record
    bool has_records_by_sp; // tables can go by the stack pointer even where there is one
    bool chain_has_link;    // in place of the first record's return address
    bool go_omits_records;

    const struct unwind_rule *entry_rule;         // at a function's first instruction
    const struct unwind_rule *frame_pointer_rule; // once it has set up its frame pointer
    const struct unwind_rule *signal_rule;        // where a signal handler returns to

    // Fails on bytes that are not an instruction, or when built without a decoder.
    bool (*decode)(const uint8_t *code, size_t size, uint64_t address,
                   struct unwind_instruction *instruction);
    uint16_t noreturn_system_calls[UNWIND_NORETURN_CALLS];

    // The call that `code` ends with. A direct one goes `*displacement` bytes past its own end.
    enum unwind_call (*call_before)(const uint8_t code[UNWIND_CALL_SIZE], int64_t *displacement);

    // Whether `code` starts with the system call that ends a signal handler.
    bool (*returns_from_signal)(const uint8_t *code, size_t size);
    uint8_t signal_return_steps[2]; // how far into that code a thread can be seen, or zeros

    // Whether `code` is where a function from `makecontext` returns to, or one from Boost.Context
    // when that is built for shadow stacks.
    bool (*ends_context)(const uint8_t *code, size_t size);

    // Whether `code` starts by passing the result of the call before it to another function.
    bool (*passes_result_on)(const uint8_t *code, size_t size);

    // Whether `code` has, anywhere, the system call that ends one thread.
    bool (*ends_thread)(const uint8_t *code, size_t size);

    // What lies between a LuaJIT trace's stack pointer and its interpreter's: the part that every
    // trace has, and the part that the start of the trace around `pc` adds.
    uint8_t trace_frame_size;
    int32_t (*trace_spill_size)(const struct unwind_target *target, uint64_t pc);

    // Whether a return address in Go code, at `code[UNWIND_GO_BEFORE]`, is the last on its stack.
    bool (*ends_go_stack)(const uint8_t code[UNWIND_GO_BEFORE + UNWIND_GO_AFTER]);
};

extern const struct unwind_arch unwind_x86_64, unwind_i386, unwind_aarch64, unwind_riscv64;

static inline bool unwind_arch_has_link(const struct unwind_arch *arch)
{
    return arch->link != UNWIND_NO_REGISTER;
}

// Null for a machine that has no table.
const struct unwind_arch *unwind_arch_find(int machine);
