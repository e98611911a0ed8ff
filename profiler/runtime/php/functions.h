// Functions: their names and files, and the line of each opline.
#pragma once

#include "base/map.h"
#include "runtime/cache_limit.h"
#include "runtime/php/layout.h"
#include "runtime/remote.h"
#include "runtime/script_stack.h"

struct php_function {
    struct script_function *shown; // null for those that PHP makes for its own ends
    bool is_user;                  // written in PHP

    // Private.
    struct php_identity {
        uint64_t name, class, file, oplines; // addresses
        uint32_t opline_count, first_line, last_line, type;
    } identity;
    bool is_permanent; // its strings last from one request to the next
    uint64_t text_hash;
    struct map lines; // plus one, by the opline's address
};

// A zeroed one is empty.
struct php_functions {
    struct map by_identity;
    struct map by_address; // those that stay where they are, and so need not be read again
    uint64_t trusted_until;
    bool has_one_request; // it is the command line
    size_t size;
    struct cache_limit limit;
};

void php_functions_deinit(struct php_functions *functions);

// Call it before each sample.
void php_functions_begin(struct php_functions *functions, const struct php_layout *layout,
                         struct remote *memory, uint64_t time);

// What is at `address` now, or null if that is no function. `opline` is its frame's. It lasts
// until the next call.
struct php_function *php_functions_find(struct php_functions *functions,
                                        const struct php_layout *layout, struct remote *memory,
                                        uint64_t address, uint64_t opline);

// 0 unless `opline` is one of the function's.
uint32_t php_functions_line(struct php_functions *functions, const struct php_layout *layout,
                            struct remote *memory, struct php_function *function, uint64_t opline);
