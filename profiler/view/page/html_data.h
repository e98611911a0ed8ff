// The profile as the page reads it, in page/profile.js: one JSON object, with its tables packed.
//
// The page merges stacks by name itself, since its switches and filters change how they merge.
#pragma once

#include "view/diff.h"
#include "view/options.h"

// `diff` may be null. `options` are the switches' first positions. What is written holds no "<".
void html_data_write(struct profile *profile, const struct diff *diff,
                     const struct caption *caption, const struct view_options *options,
                     FILE *stream);
