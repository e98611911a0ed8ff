// What is read while a sample is held: the rest of a stack that runs past the kernel's copy, and
// the frames of a language runtime. It goes with its sample as bytes, and is unpacked for the walk.
#pragma once

#include "record/inspection.h"

// For the sampler's threads.
struct inspector held_sample_inspector(struct inspections *all);

// A zeroed one is empty.
struct held_sample {
    VECTOR(struct unwind_piece) pieces; // of the stack, as an `unwind_sample` takes them
    struct script_stack scripts[INSPECTION_MAX_RUNTIMES];
    bool has_scripts[INSPECTION_MAX_RUNTIMES];
};

void held_sample_deinit(struct held_sample *held);

// Replaces what `held` has. It then points into the sample.
void held_sample_unpack(const struct inspection *inspection, const struct event_sample *sample,
                        struct held_sample *held);

// Describes a sample that has registers.
struct runtime_thread held_sample_thread(const struct event *event);
