// The template interpreter: generated code, in a codelet for each bytecode and each kind of entry.
//
// Its frames have a frame pointer. This tells the few instructions where that is not yet, or no
// longer, their own.
#pragma once

#include "runtime/hotspot/jvm.h"

// Words of a frame, counted from its frame pointer.
#define HOTSPOT_SLOT_CALLER_SP (-1)
#define HOTSPOT_SLOT_METHOD (-3)
int hotspot_pool_cache_slot(const struct hotspot_jvm *jvm);
int hotspot_bytecode_slot(const struct hotspot_jvm *jvm);

struct hotspot_codelet {
    const uint8_t *code;
    uint64_t start;
    uint32_t size;
    uint32_t link; // in an entry; see `find_link`
    bool is_entry;
    bool is_returned_to; // by Java methods
};

struct hotspot_interpreter_state {
    enum hotspot_phase {
        HOTSPOT_OUTSIDE,   // the address is not in the interpreter
        HOTSPOT_INTRINSIC, // in an entry that does a method's work with no frame
        HOTSPOT_ENTERING,
        HOTSPOT_RUNNING,
        HOTSPOT_LEAVING,
    } phase;
    uint32_t offset;                       // in the codelet
    const struct hotspot_codelet *codelet; // lasts until the interpreter is next looked at
};

// With `is_return_address`, it does not look for the phase that makes no call.
struct hotspot_interpreter_state hotspot_interpreter_at(struct hotspot_jvm *jvm, uint64_t pc,
                                                        bool is_return_address);

// Whether a return address is the interpreter's, or that of the stub through which the JVM calls
// Java code. Both keep a frame pointer.
bool hotspot_is_called_from_interpreter(struct hotspot_jvm *jvm, uint64_t pc);

// Takes null.
void hotspot_interpreter_destroy(struct hotspot_interpreter *interpreter);
