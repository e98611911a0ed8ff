// The rule for adding one input's samples to those of others.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

// Weights can be added only if they count the same thing. Gives what the weights of the input
// `name` must be multiplied by, which is 1 unless its clock ran at another rate.
bool merge_match_event(struct profile *profile, const struct profile_info *theirs, const char *name,
                       double *scale, struct error *error);

// Fails if one has waiting time and the other is known to leave it out.
bool merge_match_clock(const struct profile_info *ours, const char *our_name,
                       const struct profile_info *theirs, const char *name, struct error *error);

// Likewise for an input and those before it, whose kind it then sets.
bool merge_add_clock(struct profile *profile, const struct profile_info *theirs, const char *name,
                     struct error *error);
