// The bytes of an input file or pipe. zlib inflates them if they are gzipped, and otherwise passes
// them on.
#pragma once

#include <zlib.h>

#include "base/buffer.h"
#include "base/error.h"

// These two leave `descriptor` open. `name` is for messages.
gzFile source_open(int descriptor, const char *name, struct error *error);
void source_close(gzFile *source);

// Appends `wanted` bytes, or fewer at the end.
bool source_read(gzFile source, uint64_t wanted, struct buffer *out, const char *name,
                 struct error *error);
