// JSON output. The only file that knows Jansson, which a build may leave out.
//
// Values are described as for Jansson's json_pack: "{s:s, s:[i,f], s:b}". `I` takes a long long.
// Strings must be valid UTF-8, as a profile's are, and numbers finite. A large document is written
// a value at a time, with the caller's own brackets and commas between.
#pragma once

#include "base/error.h"

// Fails, with the remedy, in a build without JSON. Nothing else here may then be called.
bool json_check_available(struct error *error);

void json_write(FILE *stream, const char *format, ...);

// Writes the members of an object or an array, without the brackets around them.
void json_write_members(FILE *stream, const char *format, ...);

// Writes a comma before every item of a list but its first.
static inline void json_separate(FILE *stream, size_t index)
{
    if (index)
        putc(',', stream);
}
