// How each JIT function's own time is split between the tiers that ran it.
#pragma once

#include "profile/profile.h"

struct tier_share {
    uint32_t function, tier; // strings: the plain name, and a tier or "inlined"
    uint64_t weight;
    uint64_t function_weight; // in all its tiers
};

struct tier_split {
    // A function's tiers stand together. The heaviest function comes first, as does its heaviest
    // tier. Empty if nothing ran but interpreters.
    VECTOR(struct tier_share) shares;
};

// Adds strings to `profile`.
void tier_split_init(struct tier_split *split, struct profile *profile,
                     const struct profile_sample *samples, size_t count);
void tier_split_deinit(struct tier_split *split);
