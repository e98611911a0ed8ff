// What a sample shows besides its frames: the names that stand before and after them in a stack.
// Each is null where it does not apply.
#pragma once

#include "profile/profile.h"

// Folded text does not say whether a line starts with a process or, as most other profilers write
// it, with a function. Such a first name is kept as a thread that has nothing but a process name,
// and it counts as both.
static inline const char *marker_root(const struct profile *profile, uint32_t thread)
{
    const struct profile_thread *owner = &profile->threads.items[thread];
    bool is_bare = owner->process_name && !owner->pid && !owner->tid && !owner->name;
    return is_bare ? profile_string(profile, owner->process_name) : NULL;
}

static inline const char *marker_truncation(const struct profile_sample *sample)
{
    return profile_is_truncated(sample) ? "[truncated]" : NULL;
}

static inline const char *marker_state(enum profile_state state)
{
    return state == PROFILE_SLEEPING   ? "[sleeping]"
           : state == PROFILE_RUNNABLE ? "[runnable]"
                                       : NULL;
}
