// A thread's stack at one moment, between walking and interning. All parts are leaf first, and any
// may be empty.
#pragma once

#include "profile/profile.h"
#include "runtime/script_stack.h"
#include "unwind/unwind.h"

struct call_stack {
    uint64_t time;
    const uint64_t *kernel_chain;
    const struct unwind_frame *user_frames;
    const struct script_frame *script_frames;
    const char *script_text;
    size_t kernel_depth, user_depth, script_depth, script_text_size;
    bool has_runtime; // that is read from its memory
    enum profile_end end;
};

// Whether holding its sample might have given more.
static inline bool call_stack_is_partial(const struct call_stack *stack)
{
    return stack->end == PROFILE_END_NO_SCRIPT || stack->end == PROFILE_END_STACK_COPY;
}
