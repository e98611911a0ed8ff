// Reads the text that `perf script` prints.
#pragma once

#include "profile/lines.h"
#include "profile/recording.h"

// Appends the short form of a native name, without a NUL; or nothing, if it has none.
typedef void name_shortener(const char *name, struct buffer *brief);

// Adds the samples to `profile`, after those that it holds already, as recording_read does. With a
// null `shorten`, names stay whole.
bool perf_script_read(struct profile *profile, struct lines *lines,
                      const struct read_request *request, name_shortener *shorten,
                      struct error *error);
