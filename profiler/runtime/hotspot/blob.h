// The code cache. Each piece of code in it is a blob; that of a compiled method is an nmethod.
#pragma once

#include "runtime/hotspot/jvm.h"
#include "runtime/script_stack.h"

enum hotspot_blob_kind {
    HOTSPOT_STUB,
    HOTSPOT_DISPATCH, // stubs that only choose a method and jump to it
    HOTSPOT_THROWER,  // passes an exception to the caller of a frame that has been removed
    HOTSPOT_ADAPTER,  // between the calling conventions of interpreted and compiled code
    HOTSPOT_COMPILED, // by C1 or C2
    HOTSPOT_WRAPPER,  // of a native method
};

// A PcDesc: the scope of the instructions that end at an offset in the code.
struct hotspot_point {
    uint32_t offset, scope;
};

struct hotspot_blob {
    struct hotspot_life life;
    uint64_t address, identity, read_time;
    uint64_t read_for; // the time of the last sample for which its identity was read
    enum hotspot_blob_kind kind;
    struct script_function *name;
    uint64_t code, code_end;
    uint32_t frame_size; // in bytes, with the return address; 0 if it has none of a fixed size

    // The rest is for an nmethod.
    uint64_t method;
    unsigned level;                 // 1 to 3 for C1, and 4 for C2
    uint64_t entry, frame_complete; // where its prologue starts and ends
    uint64_t stubs;                 // where its body ends
    uint64_t deopt_handlers[2];     // what a deoptimised frame's return address is changed to
    uint32_t original_pc_offset;    // where such a frame keeps the address that it had
    VECTOR(struct hotspot_point) points;
    struct buffer scopes, metadata;
};

// The blob that is at `address`, or was when last seen; or null. Its life tells whether it was
// there at the time of the sample. It lasts until the next call.
const struct hotspot_blob *hotspot_blob_at(struct hotspot_jvm *jvm, uint64_t address);

// Frees those that were last checked before `time`.
void hotspot_blobs_forget(struct hotspot_jvm *jvm, uint64_t time);

static inline bool hotspot_blob_is_deopt_handler(const struct hotspot_blob *blob, uint64_t pc)
{
    return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

// The first point at or after `pc`, or null.
const struct hotspot_point *hotspot_blob_next_point(const struct hotspot_blob *blob, uint64_t pc);

// Whether a call that has a point returns to `pc`.
bool hotspot_blob_has_point_at(const struct hotspot_blob *blob, uint64_t pc);

// One call in a chain of inlined ones.
struct hotspot_scope {
    uint64_t method;
    uint32_t index;  // of its bytecode
    uint32_t caller; // a scope, or 0
};

bool hotspot_blob_read_scope(const struct hotspot_blob *blob, uint32_t offset, unsigned version,
                             struct hotspot_scope *scope);
