// Making a function's name fit, by giving up first what says least about it: in Java its result
// type, parameters and packages, and in C++ or Rust its namespaces.
#pragma once

#include "view/terminal/terminal.h"

// The longest such part of `name` that fits in a terminal's `columns`, or else the shortest. The
// caller frees it.
char *abbreviate(const char *name, size_t columns);

// As terminal_write_fitted, for a function's name.
size_t abbreviation_write(const struct terminal *terminal, const char *name, size_t columns);
