// Interning the nodes of a tree. Most have few children, which lie near in memory, while a look
// into a large table's index always misses the cache. So the first few are kept in a list instead.
#pragma once

#include <stddef.h>

#include "base/table.h"

#define LISTED_CHILDREN 3

// As table_intern_key, for a child of the item with the id `parent`. An item's key holds its
// parent, and is followed by two ids that start as 0: `first_child` and `next_sibling`.
#define table_intern_child(table, parent, item)                                            \
    ({                                                                                     \
        const size_t key_size_ = offsetof(__typeof__(*(item)), first_child);               \
        uint32_t *link_ = &(table)->items[parent].first_child, listed_ = 0;                \
        for (; *link_ && memcmp(&(table)->items[*link_], item, key_size_) != 0; listed_++) \
            link_ = &(table)->items[*link_].next_sibling;                                  \
        uint32_t child_ = *link_;                                                          \
        if (!child_ && listed_ < LISTED_CHILDREN) {                                        \
            child_ = *link_ = (table)->count;                                              \
            vector_push(table, *(item));                                                   \
        }                                                                                  \
        child_ ?: table_intern_key(table, item, key_size_);                                \
    })
