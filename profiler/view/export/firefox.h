// The Firefox Profiler's processed JSON: threads on a common time axis.
#pragma once

#include "view/options.h"

void firefox_write(struct profile *profile, const struct view_options *options, FILE *stream);
