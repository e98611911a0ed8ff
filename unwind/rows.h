// The rows of one binary's call-frame information that have been looked up so far.
#pragma once

#include "rule.h"

// Addresses at which one rule holds. They are all in one function.
struct unwind_row {
    uint64_t start, end;
    const struct unwind_rule *rule; // null if there is no row
};

// Zeroed, it is empty.
struct unwind_rows {
    struct unwind_row *entries;
    size_t count, capacity;
};

// May miss a row that starts far below `address`.
struct unwind_row unwind_rows_find(const struct unwind_rows *rows, uint64_t address);

// Does nothing when out of memory.
void unwind_rows_add(struct unwind_rows *rows, struct unwind_row row);

void unwind_rows_clear(struct unwind_rows *rows);
