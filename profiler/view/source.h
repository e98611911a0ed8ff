// Finds and reads the source files that a profile names.
#pragma once

#include <stdbool.h>

#include "base/buffer.h"
#include "base/vector.h"

struct source_file {
    char *name;        // as the profile has it
    char *path;        // where it was found; null if it was not
    uint64_t modified; // nanoseconds since 1970

    // Private.
    struct buffer text;
    VECTOR(uint32_t) line_starts;
};

// A zeroed one looks only under the current directory.
struct source_files {
    VECTOR(const char *) directories; // to search first; the caller adds them and keeps the strings
    VECTOR(struct source_file *) files; // all that were asked for
};

void source_files_deinit(struct source_files *sources);

// Reads a file once, and keeps it. An absolute name is tried as it is. Then the name is tried under
// each of the directories, and after that without one leading directory after another, which finds
// a checkout that has moved. A relative name is last tried under the current directory.
const struct source_file *source_files_find(struct source_files *sources, const char *name);

static inline uint32_t source_line_count(const struct source_file *file)
{
    return file->line_starts.count;
}

// Appends a line, counted from 1, as clean text with its tabs expanded; or nothing if there is
// none.
void source_append_line(const struct source_file *file, uint32_t line, struct buffer *out);
