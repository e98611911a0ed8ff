// From a thread of the kernel to the fiber that Ruby runs on it, with or without the GVL.
#pragma once

#include "base/map.h"
#include "runtime/ruby/objects.h"
#include "runtime/runtime.h"

// Zero it, and set the first field.
struct ruby_threads {
    struct ruby_range vm_search; // where the pointer to the VM may be

    uint64_t vm, last_context;
    struct map by_native; // Ruby's threads, by the descriptor or tid of where they last ran
    struct map misses;    // by tid: for how many samples in a row it has had no Ruby thread

    // How far the lists of threads have been gone through: a ractor's node, and a thread's in it.
    uint64_t next_ractor, next_thread;
};

void ruby_threads_deinit(struct ruby_threads *threads);

// The execution context of the running fiber, or 0 if the thread runs none. If that cannot be told,
// it also sets the memory's `failed`.
uint64_t ruby_threads_find(struct ruby_threads *threads, struct ruby_heap *heap,
                           const struct runtime_thread *thread);
