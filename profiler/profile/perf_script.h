// Reads the text that `perf script` prints.
#pragma once

#include "profile/lines.h"
#include "profile/recording.h"

// Adds the samples to `profile`, after those that it holds already, as recording_read does.
bool perf_script_read(struct profile *profile, struct lines *lines,
                      const struct read_request *request, struct error *error);
