// A hash map from 64-bit keys to nonzero 64-bit values or pointers. A zeroed map is empty.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    union {
        uint64_t value; // 0 in a free slot
        void *pointer;
    };
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

void map_deinit(struct map *map);

// These give 0 or null for an absent key.
uint64_t map_get(const struct map *map, uint64_t key);
void *map_get_pointer(const struct map *map, uint64_t key);

void map_put(struct map *map, uint64_t key, uint64_t value);
void map_put_pointer(struct map *map, uint64_t key, void *pointer);
void map_remove(struct map *map, uint64_t key);

// The entry after `entry`, or the first one after null.
struct map_entry *map_next(const struct map *map, struct map_entry *entry);

// Visits entries in no particular order. The map must not gain or lose keys meanwhile.
// NOLINTBEGIN(bugprone-macro-parentheses): `entry` is a name being declared
#define map_for_each(entry, map) \
    for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))
// NOLINTEND(bugprone-macro-parentheses)

static inline uint64_t map_key_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}
