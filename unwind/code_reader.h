// The code reader: a rule from machine code, where there is no call-frame information.
//
// It follows the code forward to a return, which shows where the return address and the saved
// registers are now. If no return can be reached and the function's start is known, it follows the
// code from there instead.
#pragma once

#include "arch.h"
#include "evidence.h"

enum unwind_confidence {
    UNWIND_DECLINED,
    UNWIND_GUESSED, // takes a jump to somewhere unknown for a tail call
    UNWIND_LIKELY,  // assumes that calls return, or that the function was entered at its start
    UNWIND_CERTAIN,
};

struct unwind_code_reader {
    const struct unwind_arch *arch;
    const struct unwind_target *target;
    uint64_t function_start, function_end; // zeros if not known
    uint64_t linked_from;                  // as in `unwind_code`
    bool is_generated;

    // Rules for an instruction that save reading on from it, or null: a certain one from an earlier
    // reading, whose spans are added to `*spans`, and one from a binary's call-frame information.
    // Neither is asked for when `context` is null.
    const struct unwind_rule *(*earlier_rule)(void *context, uint64_t pc,
                                              struct unwind_spans *spans);
    const struct unwind_rule *(*cfi_rule)(void *context, uint64_t pc);
    void *context;
};

struct unwind_reading {
    enum unwind_confidence confidence;
    bool is_interpreter;       // whose return addresses are pushed, not left by calls
    struct unwind_spans spans; // the code that the rule rests on
    struct unwind_rule rule;
};

// How far the frame pointer is above the stack pointer at `pc`. Fails unless the function's start
// is known, and the function moves its stack pointer only by constants.
bool unwind_read_frame_size(const struct unwind_code_reader *reader, uint64_t pc, uint64_t *size);

// `reading->spans` must hold the spans to start with.
void unwind_read_code(const struct unwind_code_reader *reader, uint64_t pc, bool is_return_address,
                      struct unwind_reading *reading);
