// How much of a compiled method's frame exists at an instruction, on x86-64.
#pragma once

#include "runtime/hotspot/blob.h"

struct hotspot_extent {
    uint32_t size;    // with the return address; 0 if it is not known
    bool is_fp_saved; // just below the return address
};

// For an instruction that is about to run. It knows prologues and epilogues, but not the few other
// places where a method moves its stack pointer, so the caller that it leads to must be checked.
struct hotspot_extent hotspot_extent_at(const struct hotspot_blob *blob, uint64_t pc,
                                        struct remote *memory);
