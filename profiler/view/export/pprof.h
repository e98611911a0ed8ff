// pprof's profile.proto, compressed with gzip.
#pragma once

#include "view/options.h"

void pprof_write(struct profile *profile, const struct view_options *options, FILE *stream);
