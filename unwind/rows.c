// A hash table with open addressing, at most half full. Rows go by the block that they start in.
#include "rows.h"

#include <stdlib.h>

#include "containers.h"

enum {
    BLOCK_BITS = 10,
    FIRST_CAPACITY = 32,
};

// The first entry for the block of `address` that holds `wanted`, or else a free one.
static struct unwind_row *probe(const struct unwind_rows *rows, uint64_t address, uint64_t wanted)
{
    uint64_t block = address >> BLOCK_BITS;
    for (size_t i = unwind_mix(block) >> 32;; i++) {
        struct unwind_row *row = &rows->entries[i & (rows->capacity - 1)];
        if (!row->rule ||
            (row->start >> BLOCK_BITS == block && wanted >= row->start && wanted < row->end))
            return row;
    }
}

struct unwind_row unwind_rows_find(const struct unwind_rows *rows, uint64_t address)
{
    return rows->count ? *probe(rows, address, address) : (struct unwind_row){0};
}

// Takes the place of a row that is its later part.
static void put(struct unwind_rows *rows, struct unwind_row row)
{
    struct unwind_row *entry = probe(rows, row.start, row.end - 1);
    rows->count += !entry->rule;
    *entry = row;
}

static bool grow(struct unwind_rows *rows)
{
    struct unwind_rows grown = {.capacity = rows->capacity ? 2 * rows->capacity : FIRST_CAPACITY};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < rows->capacity; i++)
        if (rows->entries[i].rule)
            put(&grown, rows->entries[i]);
    free(rows->entries);
    *rows = grown;
    return true;
}

void unwind_rows_add(struct unwind_rows *rows, struct unwind_row row)
{
    if (2 * rows->count < rows->capacity || grow(rows))
        put(rows, row);
}

void unwind_rows_clear(struct unwind_rows *rows)
{
    free(rows->entries);
    *rows = (struct unwind_rows){0};
}
