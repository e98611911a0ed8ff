// Interning: a vector in which each distinct item stands once and is known by its index.
//
// Items are compared by their first `key_size` bytes, which must hold no padding. Index 0 is always
// a zeroed item that stands for "none". The vector macros work on a table.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/hash.h"
#include "base/vector.h"

// Finds ids by hash, and leaves it to the caller to say which of them is the item it wants.
struct table_index {
    struct table_slot {
        uint32_t hash, id;
    } * slots;
    size_t count, capacity;
};

void table_index_grow(struct table_index *index);

// These two are inline so that keys of a known size are hashed and compared without a call.
#define TABLE_INLINE static inline __attribute__((always_inline))

// Where the id of the item with this hash is kept: the one that `matches`, or else a slot that
// holds 0, which the caller must fill with the new item's id.
TABLE_INLINE uint32_t *table_index_claim(struct table_index *index, uint32_t hash,
                                         bool (*matches)(const void *context, uint32_t id),
                                         const void *context)
{
    if (index->count >= index->capacity / 4 * 3)
        table_index_grow(index);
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

struct table_search {
    const uint8_t *items;
    size_t item_size;
    const void *key;
    size_t key_size;
};

static inline bool table_has_key(const void *context, uint32_t id)
{
    const struct table_search *search = context;
    return !memcmp(search->items + id * search->item_size, search->key, search->key_size);
}

TABLE_INLINE uint32_t *table_claim(struct table_index *index, const void *items, size_t item_size,
                                   const void *key, size_t key_size)
{
    struct table_search search = {items, item_size, key, key_size};
    return table_index_claim(index, hash_bytes(key, key_size), table_has_key, &search);
}

// NOLINTBEGIN(bugprone-macro-parentheses): one argument is a type

#define TABLE(type)               \
    struct {                      \
        type *items;              \
        size_t count, capacity;   \
        struct table_index index; \
    }

#define table_init(table) (memset(table, 0, sizeof *(table)), ({ vector_resize(table, 1); }))
#define table_deinit(table) (vector_deinit(table), free((table)->index.slots))

// The id of the item whose key equals that of `*item`, which is added if there is none.
#define table_intern_key(table, item, key_size)                                           \
    ({                                                                                    \
        __typeof__(*(table)->items) wanted_item_ = *(item);                               \
        uint32_t *id_ = table_claim(&(table)->index, (table)->items, sizeof wanted_item_, \
                                    &wanted_item_, key_size);                             \
        if (!*id_) {                                                                      \
            *id_ = (table)->count;                                                        \
            vector_push(table, wanted_item_);                                             \
        }                                                                                 \
        *id_;                                                                             \
    })

#define table_intern(table, item) table_intern_key(table, item, sizeof *(table)->items)

// NOLINTEND(bugprone-macro-parentheses)
