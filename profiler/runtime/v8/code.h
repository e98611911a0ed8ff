// What a frame runs: bytecode or machine code. Each reader goes from what a frame holds to the
// memory as it is now, and gives the same `struct v8_code` for as long as it finds the same thing
// there. Each gives null if it finds nothing that makes sense.
#pragma once

#include "runtime/v8/function.h"
#include "runtime/v8/positions.h"

enum v8_code_kind {
    V8_CODE_SCRIPT,
    V8_CODE_REGEXP,
    V8_CODE_WASM,
    V8_CODE_OTHER,
};

struct v8_inlining {
    struct v8_function *function;
    struct v8_position call;
};

struct v8_code {
    enum v8_code_kind kind;
    enum v8_tier tier;
    uint64_t start; // of machine code
    uint32_t size;

    // Baseline code does not say whose it is, so there the first frame to run it sets this.
    struct v8_function *function;
    uint64_t bytecode; // of baseline code

    const struct script_function *name; // of what is no JavaScript function
    const char *wasm_tier;              // null for a stub

    const struct v8_position *positions;
    const struct v8_inlining *inlinings;
    uint32_t position_count, inlining_count;
};

// The bytecode of a SharedFunctionInfo.
struct v8_code *v8_read_function(struct v8_heap *heap, uint64_t shared);

// One of the objects that deoptimization data lists.
uint64_t v8_read_literal(struct v8_heap *heap, uint64_t data, int32_t index);

// The closure must lead to that bytecode.
struct v8_code *v8_read_bytecode(struct v8_heap *heap, uint64_t closure, uint64_t bytecode);

// For readers. Sets the code's positions from a table. For baseline code that is the table of
// `bytecode`, and `lengths` is its own; otherwise those two are 0.
bool v8_read_positions(struct v8_heap *heap, uint64_t table, uint64_t bytecode, uint64_t lengths,
                       struct v8_code *code);

// For readers. Keeps a copy under a hash of its identity, unless a read has failed.
struct v8_code *v8_code_keep(struct v8_heap *heap, uint64_t key, const struct v8_code *code);

// Adds the function that runs at an offset in the code, after any that are inlined there.
bool v8_code_add_frames(struct v8_heap *heap, const struct v8_code *code, int64_t offset,
                        struct script_frame frame, struct script_stack *stack);
