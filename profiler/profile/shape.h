// Leaves frames out of stacks, so that their time is charged to the frames that remain.
#pragma once

#include "profile/profile.h"

// A zeroed shape hides nothing.
struct shape {
    bool no_inlined; // charge inlined calls to the function that holds them
    bool no_kernel;  // charge kernel time to the user-space frame that entered it

    // Charge a runtime's own frames to the script function that they ran for. A stack that has no
    // script function, such as a collector thread's, keeps them.
    bool no_runtime;
};

// Whether a frame is a function of a script: one that a runtime's records give, or generated code
// that has a function's name, as from a perf map.
bool shape_is_script(const struct profile *profile, const struct profile_frame *frame);

// For each stack, whether it has a script function; or null if no stack needs to be told apart. The
// caller frees the result.
bool *shape_find_script_stacks(const struct profile *profile);

// For each stack that the profile has now, the stack that is shown for it. Adds those to the
// profile, and changes no sample. The caller frees the result.
uint32_t *shape_map_stacks(struct profile *profile, const struct shape *shape);

// Changes the stacks of the samples of `first_thread` and later threads. Returns the weight of
// those that lost a frame.
uint64_t shape_apply(struct profile *profile, uint32_t first_thread, const struct shape *shape);
