// Finds the function that a user means by a name, or by a part of one.
#pragma once

#include "base/error.h"
#include "profile/profile.h"

// The short or whole name, as a string of `profile`, that equals `text` with or without a suffix of
// folded text; or else the only one that holds it. Gives 0 if no sampled function fits, or several.
uint32_t lookup_function(struct profile *profile, const char *text, struct error *error);
