// Failures as values. A function that can fail takes a `struct error *` last and returns false or
// null; only the commands in tools/ print.
#pragma once

#include <stdbool.h>

#include "base/memory.h"

#define EXIT_USAGE 2

struct error {
    char message[1024]; // what happened and why
    char fix[512];      // what to do about it; may be empty
};

// Both return false, so that a failure is one statement. `%m` works in either format.
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
bool error_suggest(struct error *error, const char *format, ...) PRINTF_LIKE(2);

// These write to standard error, with control characters escaped.
void error_print(const struct error *error);
void say(const char *format, ...) PRINTF_LIKE(1);
