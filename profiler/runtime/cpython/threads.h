// Finds the states that CPython keeps for a thread: one for each interpreter that it has entered.
#pragma once

#include "runtime/cpython/objects.h"
#include "runtime/runtime.h"

#define CPYTHON_MAX_STATES 4 // of one thread

// A copy of CPython's lists, which may be long. A zeroed one is empty.
struct cpython_threads {
    VECTOR(struct listed_state) states;
    uint64_t signature; // changes when a state is made
};

// Fills `states` with the addresses of the thread's, and returns how many there are.
size_t cpython_threads_find(struct cpython_threads *threads, struct cpython_heap *heap,
                            const struct runtime_thread *thread,
                            uint64_t states[CPYTHON_MAX_STATES]);

// A state's innermost frame, or 0.
uint64_t cpython_current_frame(struct cpython_heap *heap, uint64_t state);
