#include "runtime/cpython/cpython.h"

const struct runtime *const runtimes[] = {
    &cpython_runtime,
    NULL,
};

// Stack pointers rise towards the root, except where a signal handler ran on a stack of its own.
size_t runtime_find_host(const struct runtime_walk *walk, size_t first, uint64_t address)
{
    const uint64_t largest_frame = UINT64_C(1) << 30;
    for (size_t i = first; i + 1 < walk->depth; i++)
        if (address >= walk->frames[i].sp && address < walk->frames[i + 1].sp &&
            walk->frames[i].sp &&
            (walk->frames[i + 1].is_return_address ||
             walk->frames[i + 1].sp - walk->frames[i].sp < largest_frame))
            return i;
    return walk->depth;
}
