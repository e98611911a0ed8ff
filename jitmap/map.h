// The inside of a map, for the library's own files.
#pragma once

#include <sys/queue.h>

#include "layer.h"

struct jitmap {
    struct jitmap_layer listed; // from perf maps, less what `dumped` has as well
    struct jitmap_layer dumped; // from jitdump files
    struct jitmap_layer ended;
    uint64_t dumped_until; // the time of the latest function from a jitdump file
    uint64_t revision;
    bool has_functions;

    uint64_t horizon; // no lookup is for an earlier time, except from a child
    size_t count_after_forgetting;
    bool has_forgotten;

    struct jitmap *parent;
    uint64_t fork_time;
    LIST_HEAD(, jitmap) children;
    LIST_ENTRY(jitmap) siblings;
    bool is_destroyed; // and kept only for its children
};

// Adds a copy of `model`, as jitmap_entry_create makes it. Fails with -ENOMEM, or with -ERANGE if
// it is past a limit.
int jitmap_add(struct jitmap *map, bool is_from_jitdump, const struct jitmap_entry *model,
               size_t name_length);
