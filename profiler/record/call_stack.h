// A thread's stack at one moment, between walking and interning. All parts are leaf first, and any
// may be empty.
#pragma once

#include "profile/profile.h"
#include "runtime/script_frame.h"
#include "unwind/unwind.h"

struct call_stack {
    uint64_t time;
    const uint64_t *kernel_chain;
    const struct unwind_frame *user_frames;
    const struct script_frame *script_frames;
    size_t kernel_depth, user_depth, script_depth;
    enum profile_end end;
};
