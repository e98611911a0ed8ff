// Julia: the ELF objects that it keeps for its own backtraces.
#pragma once

#include "runtime/runtime.h"

struct julia_layout {
    uint64_t registry; // the address of its JITDebugInfoRegistry
    bool is_pointer;   // or of a pointer to that
};

extern const struct runtime julia_runtime;
