// Opens the file behind a mapping, even if its path is gone or leads to another file.
#pragma once

#include "base/file_access.h"
#include "process/mapping.h"
#include "process/target_memory.h"

// The process that made a mapping.
struct mapper {
    struct target_memory *memory; // its `tid` may have ended
    struct file_access *access;
    uint64_t time; // when it made the mapping, or when that was found
};

// These return a descriptor, or -1 with errno set.

int mapped_file_open(const struct mapper *mapper, const struct mapping *mapping);

// Our own vDSO, which every 64-bit process on this kernel shares.
int mapped_file_open_vdso(void);

// Whether a file whose date is `written` was written after a mapping was made at `time`.
bool mapped_file_is_newer(uint64_t written, uint64_t time);
