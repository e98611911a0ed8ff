// Mangled C++ and Rust names.
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum demangle_detail {
    DEMANGLE_PATH,  // without the function's parameters and return type
    DEMANGLE_WHOLE, // with them
};

static inline bool is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

// Appends the name. Fails, and appends nothing, if it is not mangled, would be longer than 64 KiB,
// or the profiler was built without libiberty.
bool demangle(struct buffer *out, const char *mangled, enum demangle_detail detail);
