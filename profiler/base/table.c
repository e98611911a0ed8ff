#include "base/table.h"

#include "base/hash.h"

static void grow(struct table_index *index)
{
    size_t capacity = index->capacity ? 2 * index->capacity : 64;
    struct table_slot *slots = must_allocate(capacity, sizeof *slots);
    for (size_t i = 0; i < index->capacity; i++) {
        if (!index->slots[i].id)
            continue;
        size_t at = index->slots[i].hash & (capacity - 1);
        while (slots[at].id)
            at = (at + 1) & (capacity - 1);
        slots[at] = index->slots[i];
    }
    free(index->slots);
    index->slots = slots;
    index->capacity = capacity;
}

uint32_t *table_index_claim(struct table_index *index, uint32_t hash,
                            bool (*matches)(const void *context, uint32_t id), const void *context)
{
    if (index->count >= index->capacity / 4 * 3)
        grow(index);
    for (size_t at = hash;; at++) {
        struct table_slot *slot = &index->slots[at & (index->capacity - 1)];
        if (!slot->id) {
            slot->hash = hash;
            index->count++;
            return &slot->id;
        }
        if (slot->hash == hash && matches(context, slot->id))
            return &slot->id;
    }
}

struct search {
    const uint8_t *items;
    size_t item_size;
    const void *key;
    size_t key_size;
};

static bool has_key(const void *context, uint32_t id)
{
    const struct search *search = context;
    return !memcmp(search->items + id * search->item_size, search->key, search->key_size);
}

uint32_t *table_claim(struct table_index *index, const void *items, size_t item_size,
                      const void *key, size_t key_size)
{
    struct search search = {items, item_size, key, key_size};
    return table_index_claim(index, hash_bytes(key, key_size), has_key, &search);
}
