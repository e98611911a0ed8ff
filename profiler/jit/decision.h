// Decides which published name, if any, a sample in generated code gets. Nothing here has state.
#pragma once

#include "jitmap/jitmap.h"

struct jit_evidence {
    uint64_t time;      // of the sample
    uint64_t read_time; // of its code
    uint64_t until;     // when the map's answer for its address next changes

    // The map's answers at `time` and at `until`; either may be null.
    const struct jitmap_function *listed, *next;
    bool matches_listed, matches_next; // whether the sample's code is like that function's
    bool is_remapped;                  // since `listed` was first sampled
};

// Gives `listed`, `next` or null. The answer holds up to `*until`.
const struct jitmap_function *jit_decide(const struct jit_evidence *evidence, uint64_t *until);

// Whether two copies of the bytes at one address are of the same code.
bool jit_is_same_code(const uint8_t *earlier, const uint8_t *later, size_t size);
