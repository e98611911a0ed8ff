// One name for a JIT function, whichever compiler tier made the code and wherever it was put.
#pragma once

#include "profile/profile.h"

// The string `name` without the marks that runtimes add for a tier or an address:
//
//   JS:*parse app.js:3:15            -> JS:parse app.js:3:15
//   int [App] P::Sum()[QuickJitted]  -> int [App] P::Sum()
//   Main$$Lambda$14/0x0800c01000.run -> Main$$Lambda.run
uint32_t tier_plain_name(struct profile *profile, uint32_t name);
