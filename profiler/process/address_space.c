#include "process/address_space.h"

#include <sys/param.h>

void address_space_deinit(struct address_space *space)
{
    vector_for_each (region, &space->regions)
        region->object->users--;
    vector_deinit(&space->regions);
}

void address_space_copy(struct address_space *copy, const struct address_space *space)
{
    vector_reserve(&copy->regions, space->regions.count);
    vector_for_each (region, &space->regions) {
        region->object->users++;
        vector_push(&copy->regions, *region);
        vector_last(&copy->regions).unmapped_time = 0; // it may have gone only after the fork
    }
}

// The index of the highest region that starts at or below `address`; the count if there is none.
static size_t first_at_or_below(const struct address_space *space, uint64_t address)
{
    size_t low = 0, high = space->regions.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (space->regions.items[middle].start <= address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

const struct region *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t index = first_at_or_below(space, address);
    if (index == space->regions.count || address >= space->regions.items[index].end)
        return NULL;
    return &space->regions.items[index];
}

void address_space_map(struct address_space *space, const struct region *region,
                       void (*replaced)(void *context, uint64_t start, uint64_t end), void *context)
{
    const struct region *old = space->regions.items;
    size_t count = space->regions.count;
    size_t first = first_at_or_below(space, region->end - 1), after = first;
    for (; after < count && old[after].end > region->start; after++) {
        if (old[after].object != region->object || old[after].bias != region->bias)
            replaced(context, MAX(old[after].start, region->start),
                     MIN(old[after].end, region->end));
        old[after].object->users--;
    }

    // What is left above, the new region, and what is left below.
    struct region pieces[3];
    size_t added = 0;
    if (first < after && old[first].end > region->end) {
        pieces[added] = old[first];
        pieces[added++].start = region->end;
    }
    pieces[added++] = *region;
    if (first < after && old[after - 1].start < region->start) {
        pieces[added] = old[after - 1];
        pieces[added++].end = region->start;
    }
    for (size_t i = 0; i < added; i++)
        pieces[i].object->users++;

    vector_reserve(&space->regions, count + 2);
    struct region *items = space->regions.items;
    memmove(items + first + added, items + after, (count - after) * sizeof *items);
    memcpy(items + first, pieces, added * sizeof *items);
    space->regions.count = first + added + count - after;
    space->revision++;
}

void address_space_drop_unmapped(struct address_space *space, uint64_t time,
                                 void (*replaced)(void *context, uint64_t start, uint64_t end),
                                 void *context)
{
    size_t kept = 0;
    vector_for_each (region, &space->regions) {
        if (region->unmapped_time && region->unmapped_time < time) {
            replaced(context, region->start, region->end);
            region->object->users--;
        } else {
            space->regions.items[kept++] = *region;
        }
    }
    space->revision += kept != space->regions.count;
    space->regions.count = kept;
}
