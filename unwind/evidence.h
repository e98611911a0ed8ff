// The generated code that a rule was derived from, hashed to notice when it is rewritten.
#pragma once

#include "unwind.h"

#define UNWIND_MAX_SPANS 4

// A few stretches of code. Zeroed, there are none.
struct unwind_spans {
    struct unwind_span {
        uint64_t start, size;
    } all[UNWIND_MAX_SPANS];
};

struct unwind_evidence {
    struct unwind_spans spans;
    uint64_t hash;
};

// Joins the stretch to one that is near. With no room for another it replaces the last, since the
// end of a path says most about its frame.
void unwind_spans_add(struct unwind_spans *spans, uint64_t start, uint64_t size);

// Hashes the code as it is now. Fails if none of it can be read.
bool unwind_spans_hash(const struct unwind_spans *spans, const struct unwind_target *target,
                       uint64_t *hash);
