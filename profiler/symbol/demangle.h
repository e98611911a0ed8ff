// Mangled C++ and Rust names.
#pragma once

#include "dwarf/names.h"

enum demangle_detail {
    DEMANGLE_PATH,  // without the function's parameters and return type
    DEMANGLE_WHOLE, // with them
};

// Appends the name. Fails, and appends nothing, if it is not mangled, would be longer than 64 KiB,
// or the profiler was built without libiberty.
bool demangle(struct buffer *out, const char *mangled, enum demangle_detail detail);

static inline bool demangle_path(struct buffer *out, const char *mangled)
{
    return demangle(out, mangled, DEMANGLE_PATH);
}
