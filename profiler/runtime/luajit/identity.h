// What tells one function from another, even at the same address. The collector can free a function
// between a sample and its naming, so this is read on both occasions.
#pragma once

#include "runtime/luajit/layout.h"
#include "runtime/remote.h"

struct luajit_identity {
    uint64_t key;   // 0 if there is no function
    uint64_t proto; // 0 unless it is written in Lua
    uint64_t chunk; // a hash of its chunk's name
    uint64_t size;  // of the proto, with all that belongs to it
};

struct luajit_identity luajit_identify_proto(struct remote *memory, uint64_t proto);
struct luajit_identity luajit_identify_closure(struct remote *memory, uint64_t closure);

static inline bool luajit_has_type(struct remote *memory, uint64_t object, unsigned type)
{
    return remote_number(memory, object + LUAJIT_OBJECT_TYPE, 1) == type;
}
