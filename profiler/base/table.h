// Interning: a vector in which each distinct item stands once and is known by its index.
//
// Items are compared by their first `key_size` bytes, which must hold no padding. Index 0 is always
// a zeroed item that stands for "none". The vector macros work on a table.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

// Finds ids by hash, and leaves it to the caller to say which of them is the item it wants.
struct table_index {
    struct table_slot {
        uint32_t hash, id;
    } * slots;
    size_t count, capacity;
};

// Where the id of the item with this hash is kept: the one that `matches`, or else a slot that
// holds 0, which the caller must fill with the new item's id.
uint32_t *table_index_claim(struct table_index *index, uint32_t hash,
                            bool (*matches)(const void *context, uint32_t id), const void *context);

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

uint32_t *table_claim(struct table_index *index, const void *items, size_t item_size,
                      const void *key, size_t key_size);
