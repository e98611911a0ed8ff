// Walks one sample's stack through a process's binaries and generated code.
#pragma once

#include "process/process.h"

struct walk_request {
    enum unwind_mode mode;
    struct unwind_sample sample; // but for `code_epoch`
    bool is_chain_full;          // the kernel follows no more frames than it has
    uint64_t time;
    uint64_t round; // differs whenever the process's memory may be read afresh

    // If the stack copy came up short: where it stopped, and how much more was asked for.
    uint64_t gap_address;
    size_t gap_size;
};

// Fills `frames`, leaf first. A 32-bit process is walked by its chain, whatever the mode.
struct unwind_result walk_stack(struct thread *thread, struct walk_request *request,
                                struct unwind_frame *frames, size_t capacity);
