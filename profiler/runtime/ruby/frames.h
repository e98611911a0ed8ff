// A fiber's control frames, as script frames that have yet to be placed among the native ones.
//
// `rb_vm_exec` runs one control frame, and all Ruby code that this calls directly. Such a run of
// frames, with the C methods that its innermost calls, is a segment. Until they are placed:
// - the outermost frame of each segment has an `anchor`, which is some address on the fiber's
//   native stack;
// - `code_start` is an address in the native function that would run the frame;
// - `tier` is null for a C method, and `ruby_compiled` for a frame that YJIT runs if its segment
//   is in generated code at all;
// - a frame whose function was trusted has its callee in `notes`, and its identity in `code_size`.
#pragma once

#include "runtime/ruby/functions.h"

extern const char ruby_interpreted[], ruby_compiled[];

// What took reads of the heap to find out about a frame. It is used again for the same frame in the
// next sample.
struct ruby_recent_frame {
    uint64_t key, sample;
    uint64_t flags, method;
};

// Zero it.
struct ruby_frames {
    struct ruby_functions functions;

    // Where YJIT's code returns to C, after a call and after an exception. Any thread may read
    // them.
    _Atomic uint64_t jit_exits[2];

    uint64_t sample;
    struct ruby_recent_frame recent[256]; // by depth, wrapping around

    // Copies of the two ends of the VM's stack.
    VECTOR(uint64_t) controls, values;
    uint64_t values_start;
};

void ruby_frames_deinit(struct ruby_frames *frames);

// Adds the frames of an execution context to the empty `stack`.
bool ruby_frames_read(struct ruby_frames *frames, struct ruby_heap *heap, uint64_t context,
                      uint64_t time, struct script_stack *stack);

// Checks the frames whose functions were trusted. It may run at the same time as ruby_frames_read,
// with a heap of its own.
bool ruby_frames_confirm(struct ruby_frames *frames, struct ruby_heap *heap, uint64_t time,
                         struct script_stack *stack);
