// Recognising the bottom of a stack that a coroutine library made by hand.
//
// No call entered such a stack's first function, so the library chose its return address. A broken
// stack also has a return address that no call left, so each of these checks more than that.
#pragma once

#include "unwinder.h"

// Whether the return address `pc` follows no call, and is the start of code that only ends the
// program. It belongs to no caller.
bool unwind_is_planted(struct unwinder *unwinder, uint64_t pc);

// Whether the return address `pc` is in a trampoline: a function that starts by calling through a
// pointer, with no frame to return by.
bool unwind_is_trampoline(struct unwinder *unwinder, uint64_t pc);

// Whether `word`, which is where the function of `site` has its return address, says that it has no
// caller. `is_at_top` tells that the stack's memory ends there.
bool unwind_marks_bottom(struct unwinder *unwinder, const struct unwind_site *site, uint64_t word,
                         bool is_at_top);
