// Runs a function one instruction at a time, and checks the unwinder's callers at each against
// those that the calls and returns themselves show.
#pragma once

#include "own_process.h"

struct stepping {
    size_t steps;
    size_t cut_short; // walks whose frames were true, but too few
    size_t wrong;     // walks with a frame that was not
    uint64_t first_miss;
};

// The walks must get to the function that makes this call.
struct stepping step_through(struct unwinder *unwinder, enum unwind_mode mode, uint64_t code_epoch,
                             const void *function, uint64_t argument);
