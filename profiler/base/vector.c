#include "base/vector.h"

#include <sys/param.h>

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    *capacity = MAX(wanted, *capacity + *capacity / 2 + 8);
    return must_have(reallocarray(items, *capacity, item_size));
}

void vector_sort_items(void *items, size_t count, size_t item_size,
                       int (*compare)(const void *, const void *))
{
    for (size_t i = 1; i < count; i++) {
        const char *item = (const char *)items + i * item_size;
        if (compare(item - item_size, item) > 0) {
            qsort(items, count, item_size, compare);
            return;
        }
    }
}
