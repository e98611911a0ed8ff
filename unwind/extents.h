// Where the functions of a binary start and end. libdw gives a row of call-frame information, but
// not the extent of the entry that it is from.
#pragma once

#include "cfi.h"

struct unwind_extent {
    uint64_t start, end;
};

// Zeroed, it is empty. When memory runs out, it lacks some functions.
struct unwind_extents {
    struct unwind_extent *sorted;
    size_t count, capacity;
    bool is_loaded;
};

// The function around `address`. Where the linker left no table to search, `extents` becomes one.
bool unwind_extents_find_in_cfi(struct unwind_extents *extents, const struct unwind_cfi *cfi,
                                uint64_t address, struct unwind_extent *found);

void unwind_extents_load_symbols(struct unwind_extents *extents, Elf *elf);
void unwind_extents_clear(struct unwind_extents *extents);

// The function around `address`, or null.
const struct unwind_extent *unwind_extents_find(const struct unwind_extents *extents,
                                                uint64_t address);
