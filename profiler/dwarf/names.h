// Function names as debug information has them, and what finding them needs from the caller.
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum name_kind {
    NAME_LINKED, // a symbol: perhaps mangled, with a version or a compiler's suffix
    NAME_SOURCE, // C++ or Rust as it is written
    NAME_GO,     // where a dot is part of the name
    NAME_PATH,   // of a file or a module, and never spelt another way
};

static inline bool is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

// Appends a mangled name without its parameters and return type, or fails and appends nothing.
typedef bool name_demangler(struct buffer *out, const char *mangled);
