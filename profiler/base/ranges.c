#include "base/ranges.h"

#include <sys/param.h>

enum {
    DIGIT_BITS = 9,
    DIGITS = 1 << DIGIT_BITS,
};

void ranges_add(struct ranges *ranges, uint64_t start, uint64_t size, uint32_t id)
{
    size = MIN(size, MIN(UINT32_MAX, UINT64_MAX - start));
    vector_push(ranges, (struct range){.start = start, .size = size, .id = id});
}

static void sort_by_digit(const struct range *from, struct range *to, size_t count, unsigned shift)
{
    size_t places[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].start >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        places[digit] += places[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].start >> shift) % DIGITS]++] = from[i];
}

// A radix sort: it is stable, and a binary's addresses differ in only about three digits.
void ranges_sort(struct ranges *ranges)
{
    if (!ranges->count)
        return;
    uint64_t differing = 0;
    vector_for_each (range, ranges)
        differing |= range->start ^ ranges->items[0].start;

    AUTO_FREE struct range *spare = must_allocate(ranges->count, sizeof *spare);
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((differing >> shift) % DIGITS == 0)
            continue;
        struct range *sorted = spare;
        sort_by_digit(ranges->items, sorted, ranges->count, shift);
        spare = ranges->items;
        ranges->items = sorted;
        ranges->capacity = ranges->count;
    }

    uint64_t reach = 0;
    vector_for_each (range, ranges)
        range->reach = reach = MAX(reach, range->start + range->size);
}

size_t ranges_count_up_to(const struct ranges *ranges, uint64_t address)
{
    size_t low = 0, high = ranges->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ranges->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const struct range *ranges_find(const struct ranges *ranges, uint64_t address,
                                const struct range *previous)
{
    size_t left =
        previous ? (size_t)(previous - ranges->items) : ranges_count_up_to(ranges, address);
    while (left && ranges->items[left - 1].reach > address) {
        const struct range *range = &ranges->items[--left];
        if (address - range->start < range->size)
            return range;
    }
    return NULL;
}
