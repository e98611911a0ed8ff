// A flame graph as a still picture, for a README or a bug report. It has tooltips, and no script.
#pragma once

#include "view/diff.h"
#include "view/options.h"

void svg_write(struct profile *profile, const struct view_options *options, FILE *stream);

// A frame is as wide as the mean of its two shares, so code that vanished still has a place.
void svg_write_diff(const struct diff *diff, const struct view_options *options, FILE *stream);
