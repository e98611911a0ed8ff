// Puts Ruby's frames among the native ones: bytecode in the interpreter or in YJIT's code, and a C
// method just before its function.
#pragma once

#include "runtime/ruby/layout.h"
#include "runtime/runtime.h"

struct ruby_placement {
    const struct ruby_binary *binary;
    uint64_t bias;

    // Private.
    uint64_t vm_exec;
    struct script_function *jit_stub;
    VECTOR(size_t) calls; // the walked frames of `rb_vm_exec`
};

// Borrows `binary`.
void ruby_placement_init(struct ruby_placement *placement, const struct ruby_binary *binary,
                         uint64_t bias);
void ruby_placement_deinit(struct ruby_placement *placement);

// Takes what ruby_frames_read gave. Fails if those frames do not belong to this native stack.
bool ruby_place(struct ruby_placement *placement, const struct runtime_walk *walk,
                struct script_stack *stack);
