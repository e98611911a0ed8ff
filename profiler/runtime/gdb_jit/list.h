// Follows the list at a `__jit_debug_descriptor`, and knows when each object was on it.
//
// A debugger stops the JIT at each change. We can only look, so an object counts only between two
// moments at which it is known to have been listed. A run of looks that all find the descriptor and
// the first object unchanged is a *period*. What is listed at one moment of a period was listed for
// all of it.
#pragma once

#include <pthread.h>

#include "base/map.h"
#include "runtime/gdb_jit/object.h"

struct jit_descriptor {
    uint32_t version, action;
    uint64_t relevant_entry, first_entry;
};

struct jit_entry {
    uint64_t next, previous, image, size;
};

// Zero it, and set the first two fields.
struct jit_list {
    uint64_t address; // of the descriptor
    pthread_mutex_t lock;

    // Private.
    struct jit_descriptor descriptor;
    uint64_t first_identity;
    uint64_t period_start, period_end;
    VECTOR(struct listed_object *) objects;
    struct map by_entry; // those that are not known to have left
    size_t total_size;
    struct ranges code; // of the first `indexed` objects
    size_t indexed;
    uint64_t walked_period, next_walk, next_sweep;
};

void jit_list_deinit(struct jit_list *list);

// Looks at the list, and copies its newest objects. It is quick, never waits, and is safe on any
// thread. Returns the time of the look, or 0 if there was none.
uint64_t jit_list_glance(struct jit_list *list, struct remote *memory);

// The other functions are for one thread, and take times that mostly rise.

// The object that had code at `address` at `time`, or null if none is known to have had. It lasts
// until the next sweep. Sets `*is_loaded` to whether it was still listed when last checked.
struct jit_object *jit_list_find(struct jit_list *list, struct remote *memory, uint64_t address,
                                 uint64_t time, bool *is_loaded);

// Now and then, frees the objects that left well before `time`.
void jit_list_sweep(struct jit_list *list, struct remote *memory, uint64_t time);
