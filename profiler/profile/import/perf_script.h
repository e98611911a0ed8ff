// Reads the text that `perf script` prints.
#pragma once

#include "profile/import/lines.h"
#include "profile/import/names.h"
#include "profile/recording.h"

// Adds the samples to `profile`, after those that it holds already, as recording_read does. With a
// null `shorten`, C++ names stay whole.
bool perf_script_read(struct profile *profile, struct lines *lines,
                      const struct read_request *request, name_shortener *shorten,
                      struct error *error);
