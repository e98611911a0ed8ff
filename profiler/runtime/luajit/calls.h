// The calls on a Lua stack, and on those of the coroutines that wait for it. They are read while
// the thread is held, and named later.
#pragma once

#include "runtime/luajit/call_sites.h"
#include "runtime/runtime.h"

struct luajit_call {
    struct luajit_identity function;
    uint64_t closure, cframe;
    uint64_t pc;          // just after the instruction that it is at; may be 0 or an old one
    uint32_t instruction; // that instruction, if it is the call that made the frame before; or 0
    uint32_t is_trusted;  // it and the function were not read, but taken from the call sites
};

// Its calls follow it, leaf first.
struct luajit_chain {
    uint64_t global;
    uint64_t stack, stack_size; // the innermost Lua stack, in bytes
    uint64_t saved_base;        // see below
    uint32_t call_count, cframe_count;
    uint32_t is_in_trace; // so the first call is the one in which the trace started
    uint32_t is_in_helper;
};

// Whether `address` is the global state of a LuaJIT.
bool luajit_is_global(struct remote *memory, uint64_t address);

// Appends to `out` each chain that may be the thread's. There is none if it runs no Lua of this
// state, or if the records made no sense.
//
// When the interpreter calls a helper in C, it either stores its innermost frame's base, or keeps
// that in the frame pointer, where only the walk can find it for certain. So in a helper there is
// a chain for each value that may be such a `saved_base`, and then one for the stored base.
void luajit_calls_read(struct luajit_call_sites *sites, const struct luajit_layout *layout,
                       struct remote *memory, const struct runtime_thread *thread, uint64_t global,
                       struct buffer *out);
