// The calls of functions that a language runtime runs, as that runtime's own records give them.
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/vector.h"

// For a runtime's caches. It is one allocation, to be freed with free().
struct script_function {
    uint64_t key; // a hash of the two texts
    const char *name, *file;
};

// Both texts are copied, and are untrusted. `file` may be "".
struct script_function *script_function_create(const char *name, const char *file);

struct script_frame {
    // Any address inside the native frame that runs it, or 0 to go with the frame after it. The
    // frame is left out if the walk shows that to be no part of this stack.
    uint64_t anchor;

    uint32_t line;   // 0 if unknown
    bool is_inlined; // in the frame after it, whose anchor, tier and code it shares
    bool is_host; // the native frame is this function's own machine code, so it is not shown apart
    bool is_stub; // it is the runtime's own code, which only the runtime has a name for
    bool is_unnamed;  // its name only says that it could not be identified
    bool is_placed;   // the runtime has set `host` itself, and needs no anchor
    const char *tier; // a constant, or null

    // If it is the host: its machine code, to be kept for `annotate`; or zeros.
    uint64_t code_start;
    uint32_t code_size;

    uint64_t notes[2]; // for the runtime, from `read` to `complete`

    // Set by script_stack_add.
    uint32_t name, file; // offsets in the stack's text
    uint64_t key;

    // Set by the recorder.
    const char *runtime;
    uint32_t host; // the index of the walked frame that runs it; their number if it was not reached
};

// Leaf first. It has its own copy of all text, so a runtime may free its functions at any time. A
// zeroed one is empty.
struct script_stack {
    VECTOR(struct script_frame) frames;
    struct buffer text;
    uint64_t evidence;   // whatever `read` has to tell `begin_walk` and `complete`
    bool lacks_callers;  // the walk ended where only `read` could have given them
    uint32_t recent[64]; // private: indexes of frames, by key
};

#define SCRIPT_STACK_MAX_DEPTH 15360

void script_stack_deinit(struct script_stack *stack);
void script_stack_clear(struct script_stack *stack);

// Adds the caller of the frames so far. Fails if there are too many.
bool script_stack_add(struct script_stack *stack, const struct script_function *function,
                      struct script_frame frame);
