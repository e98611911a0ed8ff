// Containers: growing arrays, a hash table of pointers, and a pool that keeps each rule once.
#pragma once

#include "rule.h"

// Zeroed, it is empty.
struct unwind_index {
    struct unwind_index_entry *entries;
    size_t count, capacity;
};

static inline uint64_t unwind_mix(uint64_t value)
{
    return value * UINT64_C(0x9e3779b97f4a7c15);
}

uint64_t unwind_hash(uint64_t seed, const void *bytes, size_t size);

// Makes room for one more item, and returns the array's address. Null when out of memory.
void *unwind_grow(void *items, size_t count, size_t *capacity, size_t item_size);

// Null if the key is absent.
const void *unwind_index_find(const struct unwind_index *index, uint64_t key);

// `key` must be new, and `value` not null. Fails when out of memory.
bool unwind_index_add(struct unwind_index *index, uint64_t key, const void *value);

void unwind_index_clear(struct unwind_index *index);

struct unwind_pool {
    struct unwind_index by_hash;
};

// The pool's copy of `rule`, which lasts until the pool is cleared. Null when out of memory.
const struct unwind_rule *unwind_pool_keep(struct unwind_pool *pool,
                                           const struct unwind_rule *rule);

void unwind_pool_clear(struct unwind_pool *pool);
