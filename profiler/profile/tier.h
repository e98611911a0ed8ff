// The tiers of JIT functions: how a function was run, and its name without that.
#pragma once

#include "profile/profile.h"

// The string `name` without the marks that runtimes add for a tier or an address:
//
//   JS:*parse app.js:3:15            -> JS:parse app.js:3:15
//   int [App] P::Sum()[QuickJitted]  -> int [App] P::Sum()
//   Main$$Lambda$14/0x0800c01000.run -> Main$$Lambda.run
uint32_t tier_plain_name(struct profile *profile, uint32_t name);

// Gives every JIT function its plain name.
void tier_merge_names(struct profile *profile);

// The tier of the function that holds a frame's code: the frame's own, or else the one that the
// function's name has a mark for. "" if there is none.
const char *tier_of_frame(const struct profile *profile, const struct profile_frame *frame);
