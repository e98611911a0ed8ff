// How far a thread's stack reaches, as its walks have shown, and so what to read of it past the
// kernel's copy. Nothing here can make a walk wrong: what is not read only ends it early.
#pragma once

#include "base/buffer.h"
#include "process/target_memory.h"
#include "unwind/unwind.h"

#define STACK_REACH_LIMIT (64 << 20) // from the stack pointer

// A zeroed one knows nothing.
struct stack_reach {
    uint64_t root;  // the stack pointer of the outermost frame, or 0
    uint64_t depth; // the most that was below that; 0 while a walk has run past what was read

    // Its last walk went from a signal handler's stack to this stack pointer; or 0.
    uint64_t interrupted;

    // Large frames, whose middles hold nothing for a walk. One is there if its callee's return
    // address is.
    struct large_frame {
        uint64_t start, end, return_address;
    } large_frames[4];
};

// `was_read` says whether the walk had what stack_reach_read gave.
void stack_reach_learn(struct stack_reach *reach, const struct unwind_frame *frames, size_t depth,
                       enum unwind_end end, bool was_read);

// Appends pieces for a thread whose copy has `copied` bytes from `sp`: for each, its address, its
// size and its bytes. Returns false if the deadline cut it short.
bool stack_reach_read(const struct stack_reach *reach, struct target_memory *memory, uint64_t sp,
                      size_t copied, uint64_t deadline, struct buffer *out);

// For a walk that went on where its copy, of `copied` bytes, stopped at a page that was never
// touched. Reading the rest of that frame maps the kernel's shared page of zeros there, which takes
// no memory, and later copies then go through it.
void stack_reach_bridge_gap(struct target_memory *memory, const struct unwind_frame *frames,
                            size_t depth, size_t copied);
