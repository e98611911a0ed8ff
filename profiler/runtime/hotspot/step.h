// The parts of a step from a frame in the code cache to its caller.
#pragma once

#include "runtime/hotspot/blob.h"
#include "unwind/unwind.h"

#define HOTSPOT_WORD 8

struct hotspot_step {
    struct hotspot_jvm *jvm;
    const struct unwind_query *query;
    const struct unwind_frame *frame;
    struct unwind_frame *caller;
};

// Pointer authentication may have signed a return address.
static inline uint64_t hotspot_strip_signature(uint64_t pc)
{
    return pc & ((UINT64_C(1) << 48) - 1);
}

// Each gives 0 for what is not known.
uint64_t hotspot_step_word(const struct hotspot_step *step, uint64_t address);
uint64_t hotspot_step_register(const struct hotspot_step *step, unsigned number);

// Sets the caller.
void hotspot_step_take(const struct hotspot_step *step, uint64_t pc, uint64_t sp, uint64_t fp);

// Likewise, and returns whether Java code can return there. Looking at that can free any blob.
bool hotspot_step_try(const struct hotspot_step *step, uint64_t pc, uint64_t sp, uint64_t fp);

// Likewise, for a frame of `size` bytes, whose top two words are the caller's frame pointer and
// the return address.
bool hotspot_step_try_frame(const struct hotspot_step *step, uint32_t size);

// What the frame's code is about to take off the stack. In a compiled method, that is what it has
// pushed for a moment below its frame, as it does around a check of types or a collector's barrier.
uint32_t hotspot_step_count_pushed(const struct hotspot_step *step,
                                   const struct hotspot_blob *blob);
