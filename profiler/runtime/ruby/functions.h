// A cache of names and lines.
//
// The collector frees and moves code, and other code gets its addresses, so what is cached must be
// checked. That takes several system calls a frame, which is too long to hold a thread for. So a
// function that is likely to last is trusted, and is checked after the thread has been let go.
#pragma once

#include <stdatomic.h>

#include "base/map.h"
#include "runtime/cache_limit.h"
#include "runtime/ruby/lines.h"
#include "runtime/ruby/names.h"

struct ruby_function {
    struct ruby_callee callee;
    uint32_t identity;
    uint64_t last_checked; // the time of that sample; if it is not this one, it is trusted
    struct script_function *script;
    uint64_t machine_code; // as ruby_read_machine_code gives it

    // Private.
    uint64_t trusted_from; // once it has been checked at or after this time
    unsigned doubts;       // those of its addresses, when it was last checked
    uint64_t code, code_size;
    uint64_t last_pc;
    uint32_t last_line;
    struct ruby_lines lines;
};

// A zeroed one is empty.
struct ruby_functions {
    struct map by_addresses;
    size_t size;
    struct cache_limit limit;
    atomic_uint doubts[1024]; // by a hash of the addresses: how many later checks have failed
    bool was_replaced[1024];  // likewise; it outlasts the functions

    // For ruby_functions_confirm: identities as they were after `later_time`, plus one.
    struct map later_identities;
    uint64_t later_time;
};

void ruby_functions_deinit(struct ruby_functions *functions);

// Without reading anything: the function, if it is trusted or was checked for this sample; or null.
// `callee.method` may be any value.
struct ruby_function *ruby_functions_recall(struct ruby_functions *functions,
                                            struct ruby_callee callee, uint64_t time);

// Checks or reads it. The result lasts until the next call, and is null if the records make no
// sense.
struct ruby_function *ruby_functions_find(struct ruby_functions *functions, struct ruby_heap *heap,
                                          struct ruby_callee callee, bool is_method_body,
                                          uint64_t time);

// For a function that was trusted at `time`: false if another has its addresses now. It may run at
// the same time as the two above, with a heap of its own.
bool ruby_functions_confirm(struct ruby_functions *functions, struct ruby_heap *heap,
                            struct ruby_callee callee, uint32_t identity, uint64_t time);

bool ruby_function_holds(const struct ruby_function *function, uint64_t pc);

// The line of the instruction before `pc`, or 0.
uint32_t ruby_function_line(struct ruby_function *function, const struct ruby_layout *layout,
                            uint64_t pc);
