// How a function's name is shown: short in pictures, and whole on request.
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

enum name_kind {
    NAME_LINKED, // a symbol: perhaps mangled, with a version or a compiler's suffix
    NAME_SOURCE, // C++ or Rust as it is written
    NAME_GO,     // where a dot is part of the name
    NAME_PATH,   // of a file or a module, and never spelt another way
};

// Appends the two forms of `name`, without NULs. The brief one has no parameters, return type, ABI
// tags, compiler's suffixes or long template arguments.
void spell(const char *name, enum name_kind kind, struct buffer *brief, struct buffer *whole);
