// Address ranges, which may nest or overlap, sorted once and then searched. A zeroed set is empty.
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct range {
    uint64_t start;
    uint32_t size;
    uint32_t id;    // the caller's
    uint64_t reach; // the furthest end of this range and those before it
};

struct ranges {
    struct range *items;
    size_t count, capacity;
};

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t size, uint32_t id);

// Ranges that start together stay in the order in which they were added.
void ranges_sort(struct ranges *ranges);

// How many ranges start at or before `address`.
size_t ranges_count_up_to(const struct ranges *ranges, uint64_t address);

// The ranges that hold `address`, the last to start first. Pass null, and then each result.
const struct range *ranges_find(const struct ranges *ranges, uint64_t address,
                                const struct range *previous);
