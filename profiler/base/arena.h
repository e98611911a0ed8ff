// Copies that stay where they are, and are all freed together. A zeroed arena is empty.
#pragma once

#include "base/vector.h"

struct arena {
    VECTOR(char *) blocks;
    char *next;
    size_t left;
    size_t size; // of all the copies
};

void arena_deinit(struct arena *arena);

// The copy is aligned to 8 bytes, and null if `size` is 0.
const void *arena_copy(struct arena *arena, const void *bytes, size_t size);
