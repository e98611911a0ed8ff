// Copies of protos, and the built-in and C functions that stand beside them on a Lua stack.
#pragma once

#include "base/map.h"
#include "runtime/cache_limit.h"
#include "runtime/luajit/identity.h"
#include "runtime/script_stack.h"

#define LUAJIT_LONGEST_NAME 128

struct luajit_function {
    struct luajit_identity identity;
    struct buffer bytes; // all of its proto

    // Set by names.h.
    char *name;       // null if none has been found
    bool is_settled;  // no name is looked for any more
    bool is_examined; // the functions that it defines have been named

    // Private.
    char *chunk_name;
    struct script_function *shown;
    bool is_shown_named;
};

// A zeroed one is empty.
struct luajit_functions {
    struct remote *memory;

    // Private.
    struct map by_key;
    struct map by_address; // of a proto, a closure or a pc: the function that was there last
    size_t size;
    struct cache_limit limit;
};

void luajit_functions_deinit(struct luajit_functions *functions);

// Call it before each sample. The functions that were found before it may be freed.
void luajit_functions_begin(struct luajit_functions *functions, struct remote *memory);

// Each gives null if there is no such thing at the address. Where memory has been freed, or the
// process has ended, they give what was there before.
struct luajit_function *luajit_functions_of_proto(struct luajit_functions *functions,
                                                  uint64_t proto);
struct luajit_function *luajit_functions_of_closure(struct luajit_functions *functions,
                                                    uint64_t closure);
struct luajit_function *luajit_functions_of_pc(struct luajit_functions *functions, uint64_t pc);

// The function that had that identity at a sample. Unless the identity `is_certain`, that function
// must not have been replaced since.
struct luajit_function *luajit_functions_of_identity(struct luajit_functions *functions,
                                                     const struct luajit_identity *identity,
                                                     bool is_certain);

// A field of its proto, and the bytes from the pointer in such a field to the proto's end.
uint64_t luajit_function_field(const struct luajit_function *function, size_t offset, size_t size);
struct cursor luajit_function_part(const struct luajit_function *function, size_t offset);

// A `pc` lies just after an instruction. These give 0 for one that is not the function's.
uint32_t luajit_function_instruction(const struct luajit_function *function, uint64_t pc);
uint32_t luajit_function_line(const struct luajit_function *function, uint64_t pc);

// Null for a function that is not written in Lua and has no name.
const struct script_function *luajit_function_shown(struct luajit_function *function);

// Fails if there is no string at the address. The text is cut to fit `size`.
bool luajit_read_string(struct remote *memory, uint64_t address, char *text, size_t size);
