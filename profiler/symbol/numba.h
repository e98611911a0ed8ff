// The names that numba gives to Python functions. They have the form of mangled C++ names.
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

// Appends the name as Python would write it: `module.outer.<locals>.inner`. Fails, and appends
// nothing, unless it is one of numba's.
bool numba_demangle(struct buffer *out, const char *mangled);
