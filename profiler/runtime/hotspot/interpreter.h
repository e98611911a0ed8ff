// The template interpreter: generated code, in a codelet for each bytecode and each kind of entry.
//
// Its frames have a frame pointer. This tells the few instructions where that is not yet, or no
// longer, their own.
#pragma once

#include "runtime/hotspot/jvm.h"

// Words of a frame, counted from its frame pointer.
#define HOTSPOT_SLOT_CALLER_SP (-1)
#define HOTSPOT_SLOT_METHOD (-3)
#define HOTSPOT_SLOT_POOL_CACHE(version) ((version) == 8 ? -5 : -6)
#define HOTSPOT_SLOT_BYTECODE(version) ((version) == 8 ? -7 : -8)

// Registers, by their DWARF numbers.
enum {
    HOTSPOT_RAX = 0,  // the return address, while a frame is made
    HOTSPOT_RBX = 3,  // the method that is being entered
    HOTSPOT_R13 = 13, // the caller's stack pointer then, and later the current bytecode
};

struct hotspot_interpreter_state {
    enum hotspot_phase {
        HOTSPOT_OUTSIDE,   // the address is not in the interpreter
        HOTSPOT_INTRINSIC, // in an entry that does a method's work with no frame
        HOTSPOT_ENTERING,  // the return address is on top of the stack, or in rax
        HOTSPOT_LINKING,   // it has been pushed for good, with `pushed` bytes after it
        HOTSPOT_RUNNING,
        HOTSPOT_LEFT,   // the frame has gone, and the return address is on top of the stack
        HOTSPOT_POPPED, // it is in `return_register`
    } phase;
    uint8_t pushed;
    uint8_t return_register, sp_register; // once the frame has gone
    bool is_returned_to;                  // Java methods return to this codelet
};

// With `is_return_address`, it does not look for the phases that make no call.
struct hotspot_interpreter_state hotspot_interpreter_at(struct hotspot_jvm *jvm, uint64_t pc,
                                                        bool is_return_address);

// Takes null.
void hotspot_interpreter_destroy(struct hotspot_interpreter *interpreter);
