// Growable arrays of any type. A zeroed vector is empty; growing one moves its items.
#pragma once

#include <string.h>

#include "base/memory.h"

// NOLINTBEGIN(bugprone-macro-parentheses): some arguments are types and names

#define VECTOR(type)            \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

#define vector_reserve(vector, wanted)                                                        \
    ((wanted) > (vector)->capacity                                                            \
         ? (void)((vector)->items = vector_grow((vector)->items, &(vector)->capacity, wanted, \
                                                sizeof *(vector)->items))                     \
         : (void)0)

// The item may be a compound literal, and may refer to the vector's own items.
#define vector_push(vector, ...)                            \
    do {                                                    \
        __typeof__(*(vector)->items) pushed_ = __VA_ARGS__; \
        vector_reserve(vector, (vector)->count + 1);        \
        (vector)->items[(vector)->count++] = pushed_;       \
    } while (0)

// Sets the count. Added items are zero.
#define vector_resize(vector, wanted)                                      \
    do {                                                                   \
        size_t wanted_ = wanted;                                           \
        vector_reserve(vector, wanted_);                                   \
        if (wanted_ > (vector)->count)                                     \
            memset((vector)->items + (vector)->count, 0,                   \
                   (wanted_ - (vector)->count) * sizeof *(vector)->items); \
        (vector)->count = wanted_;                                         \
    } while (0)

#define vector_sort(vector, compare) \
    vector_sort_items((vector)->items, (vector)->count, sizeof *(vector)->items, compare)

#define vector_last(vector) ((vector)->items[(vector)->count - 1])

#define vector_for_each(item, vector)                          \
    for (__typeof__(*(vector)->items) *item = (vector)->items; \
         item && item < (vector)->items + (vector)->count; item++)

#define vector_deinit(vector) \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

// NOLINTEND(bugprone-macro-parentheses)

// Orders two numbers, for a sort's comparison.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));

// qsort, but quick for items that are in order already.
void vector_sort_items(void *items, size_t count, size_t item_size,
                       int (*compare)(const void *, const void *));
