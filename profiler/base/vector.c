#include "base/vector.h"

#include <sys/param.h>

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
    *capacity = MAX(wanted, *capacity + *capacity / 2 + 8);
    return must_have(reallocarray(items, *capacity, item_size));
}
