// Finds the generator of a running kernel by following pointers from its callers' frames.
//
// The code that calls a kernel got it from a primitive, which owns the generator, so the way is
// short. The heap is never scanned: it may hold gigabytes of tensors.
#pragma once

#include "runtime/onednn/generator.h"
#include "runtime/runtime.h"

struct generator_search {
    struct generator_classes *classes;
    struct remote *memory;
    const struct runtime_thread *thread;
    const struct runtime_walk *walk;
    size_t host;       // the kernel's frame, which is not the last
    size_t most_steps; // pointers to follow

    VECTOR(struct generator) found; // on the way, and last the kernel's own if it was reached
};

// Reads only pages that are in memory. The caller frees `found`.
void generator_search_run(struct generator_search *request);
