// The executable ranges of one address space.
#pragma once

#include "process/object.h"

struct region {
    uint64_t start, end;
    uint64_t bias;          // see objects_find
    uint64_t time;          // of the last mapping record that covered it
    uint64_t unmapped_time; // when it was found to be gone, or 0
    struct object *object;
    bool is_stack;
    bool was_binary; // generated code that took the place of a binary's
};

// A zeroed space is empty.
struct address_space {
    // Highest first: the kernel hands out addresses downwards, so most additions are at the end.
    VECTOR(struct region) regions;
    uint32_t revision; // counts changes
};

void address_space_deinit(struct address_space *space);
void address_space_copy(struct address_space *copy, const struct address_space *space);

// Puts `region` over whatever was there. Calls `replaced` for each range that had another object
// or bias, and so not for an mprotect or a mapping that has only grown.
void address_space_map(struct address_space *space, const struct region *region,
                       void (*replaced)(void *context, uint64_t start, uint64_t end),
                       void *context);

// Removes the regions that were found to be gone before `time`, and calls `replaced` for each.
void address_space_drop_unmapped(struct address_space *space, uint64_t time,
                                 void (*replaced)(void *context, uint64_t start, uint64_t end),
                                 void *context);

// Null if nothing executable is there. The result lasts until the space changes.
const struct region *address_space_find(const struct address_space *space, uint64_t address);
