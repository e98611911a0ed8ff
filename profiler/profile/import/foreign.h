// Recognises files that people give us by mistake, so as to say what to do instead.
#pragma once

#include <stddef.h>

#include "base/error.h"

// Sets `error` for a file that starts with these bytes and is no profile that we read.
// Returns false.
bool foreign_explain(const void *bytes, size_t size, const char *name, struct error *error);

// Fails if what gzip held is binary data of a kind that foreign_explain does not know.
bool foreign_check_inflated(const char *bytes, size_t size, const char *name, struct error *error);
