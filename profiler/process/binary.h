// Gets hold of the very file behind a mapping, though its path may be gone or lead elsewhere.
#pragma once

#include "process/mapping.h"
#include "process/target_memory.h"
#include "process/viewpoint.h"

// The process that made a mapping.
struct mapper {
    struct target_memory *memory; // its `tid` may have ended
    struct viewpoint *viewpoint;
    uint64_t time; // when it made the mapping, or when that was found
};

// These return a descriptor, or -1 with errno set.

int binary_open(const struct mapper *mapper, const struct mapping *mapping);

// Our own vDSO, which every 64-bit process on this kernel shares.
int binary_open_vdso(void);
