// Code objects: a function's name and file, and the line of each instruction.
//
// A code object may be freed and another made at its address, so what is known of one must be
// checked. That takes most of the time for which a thread is held. So a function that has stayed
// the same for a while is trusted, and is checked after the thread has been let go.
#pragma once

#include <stdatomic.h>

#include "base/map.h"
#include "runtime/cache_limit.h"
#include "runtime/cpython/objects.h"
#include "runtime/script_stack.h"

struct cpython_code {
    struct script_function *function;
    uint32_t first_traceable; // the instructions before this one only set a frame up
    uint64_t identity;        // a hash
    uint64_t checked;         // the last sample for which it was; if not this one, it was trusted

    // Private.
    uint32_t checks;
    bool is_lasting; // a function from a file; the body of a module or class is freed once it has
                     // run
    uint32_t first_line;
    struct buffer lines;
    uint32_t last_instruction, last_line;
};

// A zeroed one is empty.
struct cpython_codes {
    uint64_t sample; // add 1 for each sample

    // Private.
    struct map by_address;
    size_t size;
    struct cache_limit limit;
    atomic_bool was_replaced[1024]; // by a hash of the address
    struct map later_identities;    // by address, as they were after `later_time`
    uint64_t later_time;
};

void cpython_codes_deinit(struct cpython_codes *codes);

// What is at `address` now, or null if that is no code object. It lasts until the next call.
// `frame` runs it.
struct cpython_code *cpython_codes_find(struct cpython_codes *codes, struct cpython_heap *heap,
                                        uint64_t address, uint64_t frame);

// For a code object that was trusted at `time`: false if it is no longer there. It may run
// at the same time as cpython_codes_find, with a heap of its own.
bool cpython_codes_confirm(struct cpython_codes *codes, struct cpython_heap *heap, uint64_t address,
                           uint64_t identity, uint64_t time);

// `instruction` counts in units of two bytes. 0 if it has no line.
uint32_t cpython_code_line(struct cpython_code *code, unsigned minor, uint32_t instruction);
