// What one recording defines, gathered before its samples are read, because a frame's name can come
// long after its samples. Translates the recording's ids into a profile's.
#pragma once

#include "base/map.h"
#include "profile/record.h"

// From a recording's ids to numbers of ours. Ids mostly count up from 1, but may be anything.
struct translation {
    VECTOR(uint32_t) dense;
    struct map sparse;
};

struct definitions {
    struct profile *profile;
    struct profile_info info; // this recording's alone

    // From the recording's ids to the profile's. An id that was never defined gives 0.
    struct translation strings, objects, functions, places, codes, threads;

    // Frames and stacks enter the profile only when a sample needs them.
    struct translation frame_indexes, stack_indexes;
    VECTOR(struct defined_frame) frames;
    VECTOR(struct defined_stack) stacks;
    VECTOR(uint32_t) path;
    uint32_t unknown_thread;
};

void definitions_init(struct definitions *definitions, struct profile *profile);
void definitions_deinit(struct definitions *definitions);

// Takes in one record; those that define nothing are passed over. Fails if it is malformed.
bool definitions_read(struct definitions *definitions, uint64_t tag, struct cursor body);

// Call these only once every record is in.

uint32_t definitions_thread(struct definitions *definitions, uint64_t id);

// The stack with its frames named as they were at `time`, in the recording's unit. Sets
// `*is_damaged` if it has lost its outer part.
uint32_t definitions_stack(struct definitions *definitions, uint64_t id, uint64_t time,
                           bool *is_damaged);
