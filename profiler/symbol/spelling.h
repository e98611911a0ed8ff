// How a function's name is shown: short in pictures, and whole on request.
#pragma once

#include "dwarf/names.h"

// Appends the two forms of `name`, without NULs. The brief one has no parameters, return type, ABI
// tags, compiler's suffixes or long template arguments.
void spell(const char *name, enum name_kind kind, struct buffer *brief, struct buffer *whole);
