// Whole reads and writes. These set errno when they fail.
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

// Appends what is left of a file or pipe. Fails with EFBIG as soon as `out` passes `limit` bytes.
bool file_read_rest(int descriptor, size_t limit, struct buffer *out);

// Appends the file at `path`, which is relative to `directory` (or AT_FDCWD).
bool file_read_at(int directory, const char *path, size_t limit, struct buffer *out);

// The number that a /proc or /sys file starts with, or `otherwise`.
long file_read_number(const char *path, long otherwise);

bool file_write_all(int descriptor, const void *bytes, size_t size);

// A descriptor of a new memfd that holds `bytes`, positioned at its end, or -1.
int file_create_in_memory(const char *name, const void *bytes, size_t size);
