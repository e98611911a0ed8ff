// Tells whether an open ELF file still has the contents that it had.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct stamp {
    struct stat status;
    uint64_t head; // a hash of its first page if that holds a build ID, and otherwise 0
};

bool stamp_take(int descriptor, struct stamp *stamp);

// A file that was merely touched counts as the same if its build ID shows that it is.
bool stamp_holds(int descriptor, const struct stamp *stamp);
