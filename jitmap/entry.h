// One fact about a range of addresses: from some time on it holds a function, or nothing.
#pragma once

#include "jitmap.h"

struct jitmap_line {
    uint64_t offset; // in the function
    uint32_t number;
    uint32_t file; // offset in the entry's `files`
};

// One allocation holds an entry and all that it points at.
struct jitmap_entry {
    struct jitmap_function function; // without a name for a range that ended
    const struct jitmap_line *lines; // in order of offset
    const char *files;
    uint32_t line_count, files_size;
    uint32_t allocated;
    bool is_listed; // a perf map has it, so it may have been there before its time
    bool is_needed; // only meaningful while forgetting
};

// Copies `model` and what it points at, and gives the copy a new id. The name is taken to be
// `name_length` bytes long.
struct jitmap_entry *jitmap_entry_create(const struct jitmap_entry *model, size_t name_length);

static inline uint64_t jitmap_entry_end(const struct jitmap_entry *entry)
{
    return entry->function.start + entry->function.size;
}

// Whether `a` takes the bytes that it shares with `b`. Null is older than any entry.
static inline bool jitmap_entry_is_newer(const struct jitmap_entry *a, const struct jitmap_entry *b)
{
    if (!a || !b)
        return a;
    return a->function.time != b->function.time ? a->function.time > b->function.time
                                                : a->function.id > b->function.id;
}
