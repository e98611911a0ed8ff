// Compiled traces: the native frame at each address, and the calls that are inlined there.
#pragma once

#include "runtime/luajit/functions.h"

// A call that has no frame on the Lua stack yet. It has a `pc` if it is written in Lua.
struct luajit_inlined {
    uint64_t closure; // 0 unless the trace has it as a constant
    uint64_t pc;      // just after the instruction that it is at
};

// What the Lua stack would hold if the trace were left at some point.
struct luajit_snapshot {
    uint32_t code_offset;
    uint32_t first, count; // of the trace's calls, outermost first
};

// Private.
struct luajit_trace {
    uint64_t object, code, start_pc;
    uint32_t code_size, spill_size;
    uint32_t body, parent_spill_size; // before offset `body`, the frame is still its parent's
    uint32_t tail;                    // from this offset on, the spill slots have been dropped
    uint32_t leaving;                 // from this offset on, the base is the next trace's
    bool loops;
    VECTOR(struct luajit_snapshot) snapshots;
    VECTOR(struct luajit_inlined) calls;
};

// A zeroed one is empty.
struct luajit_traces {
    VECTOR(struct luajit_trace) all;
};

void luajit_traces_deinit(struct luajit_traces *traces);

// The trace whose code holds `address`, or null. It lasts until the next call. One that was not
// seen before is looked for in the state `global`.
const struct luajit_trace *luajit_traces_find(struct luajit_traces *traces,
                                              const struct luajit_layout *layout,
                                              struct remote *memory, uint64_t global,
                                              uint64_t address);

// From the stack pointer to the caller's, which is the end of the cframe.
uint32_t luajit_trace_frame_size(const struct luajit_trace *trace, uint64_t address);

// A trace records its calls only in snapshots. These are the two on either side of `address`. Fails
// if the Lua stack already has those calls.
bool luajit_trace_snapshots(const struct luajit_trace *trace, uint64_t address,
                            const struct luajit_snapshot **before,
                            const struct luajit_snapshot **after);
