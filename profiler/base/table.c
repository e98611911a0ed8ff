#include "base/table.h"

void table_index_grow(struct table_index *index)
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
