// Frames from the kernel's chain of frame pointers. Both functions add to the frames that `*result`
// counts, and set its end.
#pragma once

#include "unwinder.h"

// The whole chain, up to where it stops being code. The leaf must be there already.
void unwind_chain_walk(struct unwinder *unwinder, const struct unwind_sample *sample,
                       struct unwind_frame *frames, size_t capacity, struct unwind_result *result);

// Continues a walk that ran out of stack at a frame whose frame pointer is `fp`, if the chain
// passed through that frame, and for as long as it cannot have skipped a caller.
void unwind_chain_join(struct unwinder *unwinder, const struct unwind_sample *sample,
                       const struct unwind_stack *stack, uint64_t fp, struct unwind_frame *frames,
                       size_t capacity, struct unwind_result *result);
