// When to empty a cache of what has been read from a runtime. Nothing tells that a function has
// been freed, so under a program that keeps making new ones such a cache would only grow. It may
// take twice what its first half minute needed, and so a steady program's is left alone.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// No cache is let past this many bytes.
#define CACHE_LIMIT_MOST ((size_t)32 << 20)

// A zeroed one is that of an empty cache.
struct cache_limit {
    uint64_t start_time;
    size_t working_size;
};

// If a cache of `size` bytes must be emptied now, starts afresh and returns true.
bool cache_limit_is_passed(struct cache_limit *limit, size_t size, uint64_t time);
