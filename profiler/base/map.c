#include "base/map.h"

#include "base/hash.h"
#include "base/memory.h"

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

// The entry that holds `key`, or the free one where it belongs.
static struct map_entry *probe(const struct map *map, uint64_t key)
{
    for (size_t slot = hash_number(key);; slot++) {
        struct map_entry *entry = &map->entries[slot & (map->capacity - 1)];
        if (!entry->value || entry->key == key)
            return entry;
    }
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? probe(map, key)->value : 0;
}

void *map_get_pointer(const struct map *map, uint64_t key)
{
    return (void *)map_get(map, key);
}

static void grow(struct map *map)
{
    struct map grown = {.count = map->count, .capacity = map->capacity ? 2 * map->capacity : 16};
    grown.entries = must_allocate(grown.capacity, sizeof *grown.entries);
    map_for_each (entry, map)
        *probe(&grown, entry->key) = *entry;
    free(map->entries);
    *map = grown;
}

void map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (map->count >= map->capacity / 4 * 3)
        grow(map);
    struct map_entry *entry = probe(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){.key = key, .value = value};
}

void map_put_pointer(struct map *map, uint64_t key, void *pointer)
{
    map_put(map, key, (uintptr_t)pointer);
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    size_t slot = probe(map, key) - map->entries;
    map->entries[slot].value = 0;
    map->count--;

    // The entries that follow may have been placed by probing past the slot just freed.
    for (;;) {
        struct map_entry *entry = &map->entries[++slot & (map->capacity - 1)];
        struct map_entry moved = *entry;
        if (!moved.value)
            return;
        entry->value = 0;
        *probe(map, moved.key) = moved;
    }
}

struct map_entry *map_next(const struct map *map, struct map_entry *entry)
{
    for (size_t slot = entry ? entry - map->entries + 1 : 0; slot < map->capacity; slot++)
        if (map->entries[slot].value)
            return &map->entries[slot];
    return NULL;
}
