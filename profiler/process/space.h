// The executable ranges of one address space.
#pragma once

#include "process/image.h"

struct region {
    uint64_t start, end;
    uint64_t bias; // see images_find
    uint64_t time; // of the last mapping record that covered it
    struct image *image;
    bool is_stack;
    bool was_binary; // generated code that took the place of a binary's
};

// A zeroed space is empty.
struct space {
    // Highest first: the kernel hands out addresses downwards, so most additions are at the end.
    VECTOR(struct region) regions;
    uint32_t revision; // counts changes
};

void space_deinit(struct space *space);
void space_copy(struct space *copy, const struct space *space);

// Puts `region` over whatever was there. Calls `replaced` for each range that was something else,
// as opposed to empty, or the same thing protected or grown again.
void space_map(struct space *space, const struct region *region,
               void (*replaced)(void *context, uint64_t start, uint64_t end), void *context);

// Null if nothing executable is there. The result lasts until the space changes.
const struct region *space_find(const struct space *space, uint64_t address);
