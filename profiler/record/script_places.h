// Interns the frames that runtimes give, for one profile.
#pragma once

#include "process/process.h"
#include "record/call_stack.h"

// Zero it, and set the first two fields.
struct script_places {
    struct profile *profile;
    bool keeps_code;

    // Private.
    struct map functions; // the profile's function and file, by key and machine code
    struct map codes;     // likewise
    struct map frames;    // by a hash of all that they are made from
};

void script_places_deinit(struct script_places *places);

// Returns the profile's frame for the outermost of the stack's first `*left` script frames, with
// the calls that are inlined in it, and takes those off `*left`.
uint32_t script_places_add_frame(struct script_places *places, struct process *process,
                                 const struct call_stack *stack, size_t *left);
